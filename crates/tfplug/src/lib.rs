//! A server for the Terraform and OpenTofu plugin protocol, version 6.
