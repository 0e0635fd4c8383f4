fn main() -> std::process::ExitCode {
    common::main::<nazar::Nazar>("Judges raw view events and republishes each with a countable flag")
}
