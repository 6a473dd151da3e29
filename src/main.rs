use std::process::ExitCode;

fn main() -> ExitCode {
    match tfplug::serve(ferrox::provider::Ferrox) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The provider could not start: {error}");
            ExitCode::FAILURE
        }
    }
}
