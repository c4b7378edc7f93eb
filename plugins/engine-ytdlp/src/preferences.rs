//! `[plugins.ytdlp.prefer]`.

use serde::{Deserialize, Serialize};

/// Which of a site's formats to prefer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preferences {}
