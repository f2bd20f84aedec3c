//! Wrong results, and what a summary says was checked.
