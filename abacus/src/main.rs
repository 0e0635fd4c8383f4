fn main() -> std::process::ExitCode {
    common::main::<abacus::Abacus>(env!("CARGO_PKG_DESCRIPTION"))
}
