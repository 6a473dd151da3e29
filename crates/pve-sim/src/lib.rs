//! A simulated Proxmox VE cluster in one process.
