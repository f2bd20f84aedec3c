//! Any program builds and starts.
