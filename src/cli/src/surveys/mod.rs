//! What objects refer to in their clouds, for `impact` and `images`.

pub mod cluster;
pub mod files;
