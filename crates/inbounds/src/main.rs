fn main() -> std::process::ExitCode {
    inbounds::run(std::env::args_os()).into()
}
