const PROTO_FOLDER: &str = "proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={PROTO_FOLDER}");
    let descriptors = protox::compile(["provider.proto", "controller.proto"], [PROTO_FOLDER])?;
    tonic_prost_build::configure().build_client(false).btree_map(".").compile_fds(descriptors)?;
    Ok(())
}
