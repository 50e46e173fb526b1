//! A rerun does what is missing, once.
