//! Messages, plugin traits, sessions and layers of the meshdog proxy framework.
