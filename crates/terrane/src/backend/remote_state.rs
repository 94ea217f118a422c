//! Reading another configuration's outputs, for `terraform_remote_state`.

use terrane_backend::DEFAULT_WORKSPACE;
use terrane_base::Diagnostic;
use terrane_value::{Type, Value};

use super::{Keys, arguments, check_workspace_name};

impl Keys {
    /// The built-in provider's callback: from the data source's arguments to an object of outputs, if that state exists.
    pub fn remote_state_reader(&self) -> impl Fn(&Value) -> Result<Option<Value>, Diagnostic> + Send + Sync + use<> {
        let encryption = self.remote_state.clone();
        move |block| {
            let block = block.unmarked_deep();
            let text = |name| block.get(name).and_then(Value::as_str);
            let kind = super::kind(text("backend").unwrap_or_default())?;
            let settings =
                arguments::of_value(block.get("config").unwrap_or(&Value::null(Type::Dynamic)), kind.arguments)?;
            let workspace = text("workspace").unwrap_or(DEFAULT_WORKSPACE);
            check_workspace_name(workspace)?;
            let store = (kind.build)(&settings)?.store(workspace)?;
            let Some(bytes) = store.read()? else { return Ok(None) };
            let (state, _) = encryption.open_state(&bytes, &store.place())?;
            crate::secrets::learn_other_state(&block, &state);
            Ok(Some(Value::object(state.outputs.into_iter().map(|(name, output)| (name, output.value)))))
        }
    }
}
