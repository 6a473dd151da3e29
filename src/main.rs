use std::process::ExitCode;

fn main() -> ExitCode {
    tfplug::serve(ferrox::provider::Ferrox)
}
