use std::process::ExitCode;

fn main() -> ExitCode {
    if !tfplug::launched_by_cli() {
        return ferrox::cli::run();
    }
    match tfplug::serve(ferrox::provider::Ferrox) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The provider could not start: {error}");
            ExitCode::FAILURE
        }
    }
}
