//! Looking up one instance: from its arguments to an id or identity, and from that to the object.

use terrane_base::addr::ResourceMode;
use terrane_base::{Code, Diagnostic, Name};
use terrane_provider::ImportTarget;
use terrane_value::{Type, Value, convert};

use super::{ImportKey, Lookup, Obstacle};
use terrane_engine::Effort;
use terrane_engine::names::patterns::{self, Evaluation, Reads};
use terrane_engine::walk::{Client, Prior, Subject};

/// The protocol has no answer for "there is no such object", so importers and data sources say it in an error.
const ABSENCE: [&str; 9] = [
    "notfound",
    "nosuch",
    "doesnotexist",
    "nonexistent",
    "couldntfind",
    "couldnotfind",
    "nomatching",
    "emptyresult",
    "returnednoresults",
];

/// Errors of the way to a service, which tell nothing of the object although they may have the same words.
const UNREACHABLE: [&str; 2] = ["nosuchhost", "credential"];

pub(super) struct Located {
    pub key: ImportKey,
    pub object: Prior,
}

/// A planned create, and the provider to ask about it.
pub(super) struct Seeker<'s> {
    pub subject: &'s Subject<'s>,
    pub client: &'s Client<'s>,
    pub config: &'s Value,
    pub planned: &'s Value,
    pub reads: &'s Reads,
}

impl Seeker<'_> {
    pub fn key(&self, effort: Effort) -> Result<ImportKey, Lookup> {
        // Half configured, a provider may answer for another account or cluster.
        let waits_for = self.subject.walk.provider_waits_for(self.subject.resource.provider);
        if !waits_for.is_empty() {
            return Err(Obstacle::Unknown { argument: "provider".into(), waits_for: waits_for.to_vec() }.into());
        }
        let region = self.region()?;
        let Some((pattern, least)) = patterns::pattern(self.subject.type_name()) else {
            return Ok(self.identity()?);
        };
        if effort < least {
            return Err(Obstacle::NotUnique.into());
        }
        let argument = |name: &str| self.argument(name);
        let read = |type_name: &str, arguments: &Value| self.read(type_name, arguments, region.as_ref());
        let evaluation = Evaluation::new(&argument, &read);
        let result = evaluation.of(pattern);
        let used = evaluation.used.take();
        let unset = || used.iter().filter(|name| self.argument(name).is_none()).cloned().collect::<Vec<_>>();
        match result {
            Ok(id) if id.has_marks() || id.has_unknown() => {
                let obstacle = used.iter().find_map(|name| self.obstacle(name));
                Err(obstacle.unwrap_or(Obstacle::NoPattern).into())
            }
            Ok(id) => match id.as_str().filter(|id| !id.is_empty()) {
                Some(id) => Ok(placed(id, region.as_ref())),
                None if evaluation.has_asked.get() => Err(Lookup::Absent),
                None => Err(Obstacle::Unnamed(unset()).into()),
            },
            Err(errors) => Err(match errors.iter().find(|error| error.code == Code::LookupFailed) {
                Some(error) => verdict(error),
                None if unset().is_empty() => errors.first().map_or(Obstacle::NoPattern, Obstacle::from).into(),
                None => Obstacle::Unnamed(unset()).into(),
            }),
        }
    }

    /// What the configuration sets, or else a default that the provider planned.
    fn argument(&self, name: &str) -> Option<Value> {
        let default = || self.planned.get(name).filter(|value| !value.is_null() && !value.has_unknown());
        let value = self.configured(name).or_else(default)?;
        // The planned value also has the marks of the schema.
        Some(value.clone().with_marks(self.planned.get(name).map(Value::marks).unwrap_or_default()))
    }

    fn configured(&self, name: &str) -> Option<&Value> {
        self.config.get(name).filter(|value| !value.is_null())
    }

    /// Why an argument cannot go into an id, if it cannot.
    fn obstacle(&self, name: &str) -> Option<Obstacle> {
        let value = self.argument(name)?;
        if value.has_marks() {
            return Some(Obstacle::Secret(name.into()));
        }
        let waits_for = value.origins().iter().map(ToString::to_string).collect();
        value.has_unknown().then(|| Obstacle::Unknown { argument: name.into(), waits_for })
    }

    /// An AWS resource may override its provider's region.
    fn region(&self) -> Result<Option<Name>, Obstacle> {
        let overrides = &*self.subject.provider_source().type_name == "aws"
            && self.subject.schema().attributes().get("region").is_some_and(|it| it.computed);
        match self.configured("region") {
            Some(region) if overrides => self.obstacle("region").map_or(Ok(region.as_name().cloned()), Err),
            _ => Ok(None),
        }
    }

    /// Each attribute of the identity is taken from the argument of its name.
    fn identity(&self) -> Result<ImportKey, Obstacle> {
        let schema = self.subject.resource.schema.identity.as_ref().ok_or(Obstacle::NoPattern)?.block.attributes();
        let mut entries = Vec::new();
        for (name, attribute) in schema.iter().filter(|(name, it)| it.required || self.configured(name).is_some()) {
            let Some(value) = self.argument(name) else {
                let can_be_set = &**name != "id"
                    && self.subject.schema().attributes().get(name).is_some_and(|it| it.is_configurable());
                return Err(if can_be_set { Obstacle::Unnamed(vec![name.clone()]) } else { Obstacle::NoPattern });
            };
            self.obstacle(name).map_or(Ok(()), Err)?;
            entries.push((name.clone(), convert(&value, &attribute.ty).map_err(|_| Obstacle::NoPattern)?));
        }
        // An account's settings have an identity that needs nothing, and would always be found.
        let names_one = schema.values().any(|attribute| attribute.required);
        if names_one { Ok(ImportKey::Identity(Value::object(entries))) } else { Err(Obstacle::NoPattern) }
    }

    fn read(&self, type_name: &str, arguments: &Value, region: Option<&Name>) -> Result<Value, Diagnostic> {
        let Self { subject, client, .. } = *self;
        let read = || {
            let schemas = subject.walk.engine.providers.schema(subject.provider_source())?;
            let block = &schemas.resource(ResourceMode::Data, type_name)?.block;
            let (empty, region) = (block.empty_value(), region.cloned().map(Value::string));
            let config = Value::object_of(block.ty(), |name, ty| {
                let given = arguments.get(name).or(if &**name == "region" { region.as_ref() } else { None });
                given.or(empty.get(name)).cloned().unwrap_or_else(|| Value::null(ty.clone()))
            });
            let config = convert(&config, block.ty())
                .map_err(|error| Diagnostic::error(Code::LookupFailed, error.to_string()))?;
            self.reads.once(&client.instance, type_name, &config, || {
                subject
                    .quietly(|| client.answer(client.provider.read_data(type_name, &config, subject.meta().as_ref())))
            })
        };
        read().map_err(|error| Diagnostic::error(Code::LookupFailed, &*error.summary).detail(&*error.detail))
    }

    /// Gives an id in the place of an identity where that finds the same object, since OpenTofu takes only ids.
    pub fn fetch_portably(&self, key: ImportKey) -> Result<Located, Lookup> {
        let found = self.fetch(key)?;
        let id = found.object.value.get("id").filter(|id| !id.has_marks()).and_then(Value::as_str);
        if let (ImportKey::Identity(_), Some(id)) = (&found.key, id)
            && let Ok(region) = self.region()
            && let Ok(by_id) = self.fetch(placed(id, region.as_ref()))
            && by_id.object.identity == found.object.identity
        {
            return Ok(by_id);
        }
        Ok(found)
    }

    fn fetch(&self, key: ImportKey) -> Result<Located, Lookup> {
        let Self { subject, client, .. } = *self;
        let whole;
        let target = match &key {
            ImportKey::Id(id) => ImportTarget::Id(id),
            ImportKey::Identity(given) => {
                let ty = subject.resource.schema.identity.as_ref().map_or(&Type::Dynamic, |it| it.block.ty());
                whole = Value::object_of(ty, |name, ty| {
                    given.get(name).cloned().unwrap_or_else(|| Value::null(ty.clone()))
                });
                ImportTarget::Identity(&whole)
            }
        };
        let fetched = subject.quietly(|| {
            let stubs = client.answer(client.provider.import(subject.type_name(), target))?;
            let stub = stubs.into_iter().find(|it| *it.type_name == *subject.type_name() && !it.object.value.is_null());
            let Some(mut stub) = stub.map(|it| it.object) else { return Ok(None) };
            stub.value = stub.value.unknown_as_null();
            let read = client.answer(client.provider.read(subject.type_name(), &stub, subject.meta().as_ref()))?;
            client.refuse_unknowns(&read.value, "a refresh")?;
            client.refuse_write_only(&read.value)?;
            Ok(Some(read).filter(|read| !read.value.is_null()))
        });
        let read = fetched.map_err(|error| verdict(&error))?.ok_or(Lookup::Absent)?;
        let value = subject.marked(&read.value, self.config);
        Ok(Located { key, object: Prior::from_provider(read, value) })
    }
}

fn placed(id: &str, region: Option<&Name>) -> ImportKey {
    ImportKey::Id(region.map_or_else(|| id.to_owned(), |region| format!("{id}@{region}")))
}

fn verdict(error: &Diagnostic) -> Lookup {
    if mentions(error, &ABSENCE) && !mentions(error, &UNREACHABLE) {
        Lookup::Absent
    } else {
        Obstacle::from(error).into()
    }
}

/// Whether an error has one of these phrases, in any case and however its words are joined.
pub(super) fn mentions(error: &Diagnostic, phrases: &[&str]) -> bool {
    let letters = error.summary.chars().chain(error.detail.chars()).filter(char::is_ascii_alphabetic);
    let text = letters.collect::<String>().to_ascii_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

impl From<&Diagnostic> for Obstacle {
    fn from(error: &Diagnostic) -> Self {
        let joint = if error.detail.is_empty() { "" } else { ": " };
        let text = format!("{}{joint}{}", error.summary, error.detail);
        Self::Failed(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
