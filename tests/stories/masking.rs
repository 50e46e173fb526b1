//! Secrets stay out of records, errors and the state.
