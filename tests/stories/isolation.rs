//! Test cases reach no live store.
