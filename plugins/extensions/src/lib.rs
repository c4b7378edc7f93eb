//! The resolve_cancel and extra_fields protocol extensions for meshdog.
