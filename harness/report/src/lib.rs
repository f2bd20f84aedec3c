//! Shows results. It reads what the harness has judged, and judges nothing itself.

pub mod settings;
pub mod terminal;
