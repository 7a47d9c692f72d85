use std::process::ExitCode;

fn main() -> ExitCode {
    hlo2tflite::cli::run(std::env::args_os()).into()
}
