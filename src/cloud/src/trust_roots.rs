//! Noticing that the file of trusted certificates has changed.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;
use std::{env, fs};

static FILE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| env::var_os("SSL_CERT_FILE").map(PathBuf::from));

/// OpenShift fills that file after the pod may have started, and again when a CA is added.
pub fn trust_roots_modified() -> Option<SystemTime> {
    fs::metadata(FILE.as_ref()?).and_then(|file| file.modified()).ok()
}
