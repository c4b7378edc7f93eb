//! Length-prefixed frames on a Unix socket, as a meshdog transport.
