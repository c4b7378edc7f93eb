//! A meshdog cache on Redis or Valkey.
