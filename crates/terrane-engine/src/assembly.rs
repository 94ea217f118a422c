//! The one place where the core is given its features.

use std::sync::Arc;

use terrane_base::RootDir;
use terrane_config::Config;
use terrane_provider::Providers;

use crate::existing::Collisions;
use crate::recurrence::Watch;
use crate::trace::Tracing;
use crate::walk::{Assistants, Engine, Observer};

impl Engine {
    /// An engine for the default workspace that reports no events.
    pub fn new(config: Arc<Config>, providers: Arc<dyn Providers>) -> Self {
        Self {
            config,
            providers,
            events: Arc::new(()),
            workspace: "default".into(),
            root_dir: RootDir::CURRENT,
            original_dir: ".".into(),
            parallelism: 10,
            stop: Arc::default(),
            peer: None,
            stand_ins: None,
            assistants: Assistants { explainer: &Tracing, observers },
        }
    }
}

fn observers() -> Vec<Box<dyn Observer>> {
    vec![Box::<Watch>::default(), Box::<Collisions>::default()]
}
