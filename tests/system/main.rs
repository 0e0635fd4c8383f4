//! The built programs on real servers. Run with `cargo xtask test`.
