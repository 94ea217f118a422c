//! The archives that planning built, and that a saved plan may be applied without.
//!
//! Reading an `archive_file` writes a file, which the plan does not hold. On another machine, or after another plan, the
//! file is missing or is some other build, and would be uploaded under the checksum that was reviewed.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};
use terrane_base::addr::{InstanceAddr, ProviderSource, ResourceMode};
use terrane_base::{Code, Diagnostic, Diagnostics, RootDir};
use terrane_provider::{Answer, rules};
use terrane_value::{Value, json};

use terrane_engine::graph::Graph;
use terrane_engine::{Action, Change, Engine, Plan};

/// The data source and the resource of this name take the same arguments.
const TYPE_NAME: &str = "archive_file";

struct Archive {
    addr: InstanceAddr,
    source: ProviderSource,
    /// As the plan has it.
    object: Value,
    path: String,
    checksum: String,
}

/// Builds again each archive that the plan needs and that is not as it was planned. With an error, the plan must
/// not be applied.
pub fn restore_archives(engine: &Engine, plan: &Plan) -> Result<(), Diagnostics> {
    let mut faulty = archives(engine, plan);
    faulty.retain(|archive| !archive.is_in_place(&engine.root_dir));
    if faulty.is_empty() {
        return Ok(());
    }
    // If there is no graph, the apply says why.
    let graph = engine.graph(&plan.prior_state, &mut Diagnostics::new()).ok();
    let mut errors = Diagnostics::new();
    for archive in &faulty {
        let Some(user) = graph.as_ref().and_then(|graph| archive.user(plan, graph)) else { continue };
        let cause = match build(engine, archive) {
            Ok(()) if archive.is_in_place(&engine.root_dir) => continue,
            Ok(()) => "Built again here, it has other contents.".to_owned(),
            Err(error) => format!("It cannot be built again here: {}: {}", error.summary, error.detail),
        };
        let error = Diagnostic::error(Code::ArchiveDiffers, "Archive is not the one that was planned")
            .detail(format!("{user} needs {}, which was built where the plan was made. {cause}", archive.path))
            .or_at(engine.config.resource(&archive.addr.block()).map(|block| &block.span))
            .about(&archive.addr)
            .help("Copy the archive here along with the plan, or check out the sources that the plan was made from.")
            .help("To apply the sources that are here, plan again:\n  terrane plan -out=tfplan");
        errors.push(error);
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Those that the apply does not build itengine.
fn archives(engine: &Engine, plan: &Plan) -> Vec<Archive> {
    let archive = |addr: InstanceAddr| {
        if plan.change(&addr.current()).is_some_and(|change| change.action != Action::NoOp) {
            return None;
        }
        let source = plan.prior_state.provider(&addr)?.config.source;
        let schema = engine.providers.schema(&source).ok()?;
        let ty = schema.resource(ResourceMode::Data, TYPE_NAME).ok()?.block.ty();
        let stored = plan.prior_state.current(&addr)?.attributes.as_ref()?;
        let object = json::decode(&rules::drop_undeclared(ty, stored.as_str()), ty).ok()?;
        let path = object.get("output_path")?.as_str()?.to_owned();
        let checksum = object.get("output_sha256")?.as_str()?.to_owned();
        Some(Archive { addr, source, object, path, checksum })
    };
    let stored = plan.prior_state.instances().map(|(addr, _)| addr);
    stored.filter(|addr| &*addr.resource.type_name == TYPE_NAME).filter_map(archive).collect()
}

fn build(engine: &Engine, archive: &Archive) -> Result<(), Diagnostic> {
    let schema = engine.providers.schema(&archive.source)?;
    let block = &schema.resource(ResourceMode::Data, TYPE_NAME)?.block;
    let arguments = Value::object_of(block.ty(), |name, ty| {
        let is_result = block.attributes().get(name).is_some_and(|attribute| !attribute.is_configurable());
        match archive.object.get(name) {
            Some(argument) if !is_result => argument.clone(),
            _ => Value::null(ty.clone()),
        }
    });
    let provider = engine.providers.start(&archive.source)?;
    provider.configure(&schema.provider.empty_value()).into_result()?;
    let _: Answer<Value> = provider.read_data(TYPE_NAME, &arguments, None).into_result()?;
    Ok(())
}

impl Archive {
    fn is_in_place(&self, root_dir: &RootDir) -> bool {
        checksum(&root_dir.join(&self.path)).is_ok_and(|found| found == self.checksum)
    }

    /// Something in the plan that may read the file. Any other plan needs neither the archive nor its sources.
    fn user(&self, plan: &Plan, graph: &Graph<'_>) -> Option<String> {
        let name = Path::new(&self.path).file_name()?.to_str()?;
        let downstream = graph.with_descendants(graph.blocks.get(&self.addr.block()).copied());
        let may_read = |change: &Change| {
            if !change.action.creates() && !matches!(change.action, Action::Update | Action::Read) {
                return false;
            }
            let node = graph.blocks.get(&change.addr.instance.block()).filter(|&&node| downstream[node]);
            let block = node.and_then(|&node| graph.resource(node)?.config);
            let provisions = change.action.creates() && block.is_some_and(|block| !block.provisioners.is_empty());
            provisions || mentions(&change.after, name)
        };
        if let Some(change) = plan.changes.iter().find(|change| may_read(change)) {
            return Some(change.addr.to_string());
        }
        let mut deferred = plan.deferred.iter().map(|deferred| &deferred.block);
        deferred.find(|block| graph.blocks.get(block).is_some_and(|&node| downstream[node])).map(ToString::to_string)
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(name)) || value.children().iter().any(|part| mentions(part, name))
}

fn checksum(path: &Path) -> std::io::Result<String> {
    let (mut file, mut digest, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            length => digest.update(&buffer[..length]),
        }
    }
}
