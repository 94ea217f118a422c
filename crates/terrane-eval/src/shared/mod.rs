//! Costly work is done once for the same operands.
//!
//! A *site* is one operation in the source: a call, a conditional, a `for`, a splat, a comparison, a template, a tuple,
//! an object, or the conversion to a declared type. Its result depends only on its operands, so it holds for any
//! instance that brings the same ones. Large operands are the same only if they are the very same in memory, which a
//! shared result is: so in `keys(jsondecode(file("a")))[count.index]` each step finds that of the step before.
//!
//! A site is only marked the first time that it proves costly, and keeps results from then on. So what is cheap, or is
//! evaluated once, takes no lock and holds no memory. What a result took from outside its operands is in its [`Trail`].

mod conversion;
mod operands;
mod site;
mod trail;

use std::any::Any;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use terrane_base::{Diagnostic, SourceFile, Span};
use terrane_syntax::{Expr, parse_template};
use terrane_value::Value;

pub(crate) use site::Site;
pub(crate) use trail::Read;
pub use trail::Trail;

/// From this [size](Value::size) on, a value is known by its address, and work on it is worth sharing.
pub(crate) const LARGE: usize = 2048;
const MARK_WORDS: usize = 256;

/// The results that evaluations with one [`FunctionContext`](crate::FunctionContext) and one set of providers share.
pub struct Shared {
    /// A bit for each costly site, by hash. A site that has another's bit is shared without need, which is harmless.
    costly: Box<[AtomicU64; MARK_WORDS]>,
    sites: RwLock<FxHashMap<SiteId, Arc<Site>>>,
    templates: Mutex<FxHashMap<(SiteId, String, String), Expr>>,
}

/// The address of a part of a syntax tree or of a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(usize);

impl SiteId {
    pub fn of<T>(part: &T) -> Self {
        Self(std::ptr::from_ref(part).addr())
    }
}

/// What an operation gives.
pub(crate) trait Product: Clone + Send + Sync + 'static {
    fn size(&self) -> usize;
}

impl Product for Value {
    fn size(&self) -> usize {
        Value::size(self)
    }
}

impl<E: Clone + Send + Sync + 'static> Product for Result<Value, E> {
    fn size(&self) -> usize {
        self.as_ref().map_or(0, Value::size)
    }
}

impl Default for Shared {
    fn default() -> Self {
        let costly = Box::new([const { AtomicU64::new(0) }; MARK_WORDS]);
        Self { costly, sites: RwLock::default(), templates: Mutex::default() }
    }
}

impl Shared {
    fn bit(&self, id: SiteId) -> (&AtomicU64, u64) {
        let hash = FxBuildHasher.hash_one(id) as usize;
        (&self.costly[hash / 64 % MARK_WORDS], 1 << (hash % 64))
    }

    pub(crate) fn is_costly(&self, id: SiteId) -> bool {
        let (word, bit) = self.bit(id);
        word.load(Ordering::Relaxed) & bit != 0
    }

    pub(crate) fn mark_costly(&self, id: SiteId) {
        let (word, bit) = self.bit(id);
        word.fetch_or(bit, Ordering::Relaxed);
    }

    /// The site keeps its `owner`, so that nothing else can come to have its address.
    pub(crate) fn site(&self, id: SiteId, owner: &(impl Any + Clone + Send + Sync)) -> Arc<Site> {
        if let Some(site) = self.sites.read().get(&id) {
            return site.clone();
        }
        self.sites.write().entry(id).or_insert_with(|| Arc::new(Site::new(Box::new(owner.clone())))).clone()
    }

    /// The same tree each time that a call renders this text, so that the sites in it stay the same too.
    pub(crate) fn template(&self, call: &Span, name: &str, text: String) -> Result<Expr, Diagnostic> {
        let key = (SiteId::of(call), name.to_owned(), text);
        if let Some(template) = self.templates.lock().get(&key) {
            return Ok(template.clone());
        }
        let template = parse_template(&SourceFile::new(name, &key.2))?;
        Ok(self.templates.lock().entry(key).or_insert(template).clone())
    }
}
