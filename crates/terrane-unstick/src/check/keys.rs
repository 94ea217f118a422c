//! `unknown-keys` and `count-type`: arguments that cannot decide a block's instances.

use terrane_analysis::{Chain, KeysFault, KeysProblem};
use terrane_base::Diagnostic;
use terrane_syntax::ExprKind;
use terrane_value::{Origin, Origins, Type};

use super::{Finding, Repair, Rule};

pub(super) fn finding(fault: &KeysFault) -> Finding {
    match &fault.problem {
        KeysProblem::Unknown { origins, chain } => unknown(fault, origins, chain),
        KeysProblem::WrongType { ty, error } => wrong_type(fault, ty, error),
    }
}

fn unknown(
    KeysFault { owner, has_instances, keyword, expr, .. }: &KeysFault,
    origins: &Origins,
    chain: &Chain,
) -> Finding {
    let diagnostic = Rule::UnknownKeys
        .diagnostic(format!("The {keyword} is not known in a new environment"))
        .at(expr.span())
        .about(owner);
    let diagnostic = match origins.iter().find(|origin| matches!(origin, Origin::Impure { .. })) {
        Some(call) => diagnostic
            .detail(format!("The `{keyword}` of {owner} depends on {call}, which no plan can know, so every plan fails."))
            .help("Use a value that a resource stores, such as `time_static` or `random_uuid`."),
        None if origins.iter().all(|origin| matches!(origin, Origin::File(_))) => diagnostic
            .detail(format!(
                "On an empty state, the `{keyword}` of {owner} needs a file that the apply may write. Terraform and \
                 OpenTofu look for it too early; terrane needs a second round."
            ))
            .help("Decide it from what the configuration knows."),
        None => diagnostic
            .detail(format!(
                "On an empty state, the `{keyword}` of {owner} needs a value that only an apply gives. Terraform and \
                 OpenTofu refuse that plan; terrane needs a second round."
            ))
            .help(if *has_instances && *keyword != "enabled" {
                format!("Key it by what the configuration knows, and keep what is computed in the values:\n  terrane fix keys {owner}")
            } else {
                "Decide it from what the configuration knows, and keep what is computed in the values.".to_owned()
            }),
    };
    Finding { chain: chain.clone(), ..Finding::new(Rule::UnknownKeys, diagnostic) }
}

fn wrong_type(KeysFault { owner, keyword, expr, .. }: &KeysFault, ty: &Type, error: &Diagnostic) -> Finding {
    let text = expr.span().text();
    let is_text = |ty: &Type| matches!(ty, Type::String | Type::Dynamic);
    let replacement = match (*keyword, ty) {
        // In JSON the text would have to go inside a template.
        _ if expr.span().file().name().ends_with(".json") => None,
        ("count", Type::Bool) if matches!(expr.kind(), ExprKind::Conditional(_)) => Some(format!("({text}) ? 1 : 0")),
        ("count", Type::Bool) => Some(format!("{text} ? 1 : 0")),
        ("count", ty) if ty.is_sequence() || ty.is_mapping() => Some(format!("length({text})")),
        ("for_each", Type::List(element)) if is_text(element) => Some(format!("toset({text})")),
        ("for_each", Type::Tuple(elements)) if elements.iter().all(is_text) => Some(format!("toset({text})")),
        _ => None,
    };
    let repair = replacement.map(|replacement| Repair { span: expr.span().clone(), replacement });
    let mut diagnostic = error.clone().about(owner);
    if let Some(repair) = &repair {
        diagnostic.help = vec![format!("Write: {keyword} = {}", repair.replacement)];
    }
    Finding { repair, ..Finding::new(Rule::CountType, diagnostic) }
}
