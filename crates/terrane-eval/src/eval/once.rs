//! Running an operation, or taking the result that it gave for the same operands. See [`crate::shared`].

use std::sync::Arc;

use terrane_base::Diagnostic;
use terrane_syntax::{Expr, StepKind, Traversal};
use terrane_value::Value;

use super::{Evaluator, access};
use crate::shared::{LARGE, Product, Read, Site, SiteId};
use crate::{Reader, References, SECRETS};

/// A result, with all else that working it out did to the evaluator.
struct Kept<T> {
    product: T,
    errors: Vec<Diagnostic>,
    failures: usize,
    elements: usize,
    reads: Arc<[Read]>,
    /// For whom the reads were last found to hold.
    reader: Option<Reader>,
    /// How many secrets were known, if it looked for any.
    secrets: Option<usize>,
}

impl Evaluator<'_> {
    /// For an operation that looks at nothing but its operands, and at what it notes in the trail.
    pub(super) fn once<T: Product, O: AsRef<[Value]>>(
        &mut self,
        id: SiteId,
        operands: O,
        run: impl FnOnce(&mut Self, O) -> T,
    ) -> T {
        self.once_referring(id, operands, |_| {}, run)
    }

    /// For an expression whose only operands are its references.
    pub(super) fn once_whole(&mut self, expr: &Expr, run: impl FnOnce(&mut Self) -> Value) -> Value {
        self.once_referring(SiteId::of(expr.kind()), [], |found| found.add(expr, &mut Vec::new()), |this, _| run(this))
    }

    /// For an operation that also evaluates expressions, whose references `refer` gives.
    pub(super) fn once_referring<T: Product, O: AsRef<[Value]>>(
        &mut self,
        id: SiteId,
        operands: O,
        refer: impl FnOnce(&mut References),
        run: impl FnOnce(&mut Self, O) -> T,
    ) -> T {
        let Some((shared, root)) = self.sharing else { return run(self, operands) };
        let before = self.work;
        self.add_work(operands.as_ref().iter().map(Value::size).fold(0, usize::saturating_add));
        if !shared.is_costly(id) {
            // Marked beforehand if it can be, so that the other threads do not all start on it too.
            if self.work.wrapping_sub(before) >= LARGE {
                shared.mark_costly(id);
            }
            let product = run(self, operands);
            if self.work.wrapping_sub(before).saturating_add(product.size()) >= LARGE {
                shared.mark_costly(id);
            }
            return product;
        }
        let site = shared.site(id, root);
        match self.all_operands(&site, operands.as_ref(), refer) {
            Some(all) => self.recall_or_run(&site, all, |this| run(this, operands)),
            None => run(self, operands),
        }
    }

    pub(super) fn add_work(&mut self, bytes: usize) {
        self.work = self.work.wrapping_add(bytes);
    }

    /// Nothing if the result is not to be shared.
    fn all_operands(
        &mut self,
        site: &Site,
        given: &[Value],
        refer: impl FnOnce(&mut References),
    ) -> Option<Vec<Value>> {
        if site.is_closed() {
            return None;
        }
        let references = site.references.get_or_init(|| {
            let mut found = References::default();
            refer(&mut found);
            found.traversals
        });
        let mut all = Vec::with_capacity(given.len() + 2 * references.len() + 2);
        all.extend_from_slice(given);
        // These decide how errors are worded, and whether a missing file would fail the expression.
        all.extend([Value::bool(self.quiet), Value::bool(self.hidden)]);
        for reference in references {
            let (value, steps) = self.fixed_part(reference)?;
            all.extend([value, Value::number(steps)]);
        }
        Some(all)
    }

    /// What a reference gives as far as its steps are constant and succeed, and how many those are. So
    /// `each.value.group` is the same operand for all the instances of one group.
    fn fixed_part(&mut self, reference: &Traversal) -> Option<(Value, usize)> {
        let (mut value, mut taken) = self.root_value(reference, &reference.steps).ok()?;
        for step in reference.static_steps().iter().skip(taken) {
            let part = match &step.kind {
                StepKind::Attribute(name) => access::attribute(&value, name),
                StepKind::Index(key) => access::index(&value, &self.ignoring_errors(|this| this.value(key))),
                StepKind::Splat { .. } => break,
            };
            let Ok(part) = part else { break };
            value = part;
            taken += 1;
        }
        Some((value, taken))
    }

    fn recall_or_run<T: Product>(&mut self, site: &Site, operands: Vec<Value>, run: impl FnOnce(&mut Self) -> T) -> T {
        let slot = site.slot(operands);
        let mut slot = slot.lock();
        let secrets = SECRETS.count();
        if let Some(kept) = slot.as_mut().and_then(|kept| kept.downcast_mut::<Kept<T>>())
            && kept.secrets.is_none_or(|then| then == secrets)
            && self.takes_reads(kept)
        {
            if kept.secrets.is_some() {
                self.trail.note_search();
            }
            self.errors.extend_from_slice(&kept.errors);
            self.failures += kept.failures;
            self.elements += kept.elements;
            return kept.product.clone();
        }
        let (start, elements, mark) = (self.checkpoint(), self.elements, self.trail.mark());
        let product = run(self);
        let reads = self.trail.reads_since(mark);
        if self.past_limit.is_some() || reads.iter().any(|read| matches!(read, Read::Unrepeatable)) {
            site.close();
            return product;
        }
        site.weigh(product.size());
        *slot = Some(Box::new(Kept {
            product: product.clone(),
            errors: self.errors[start.errors..].to_vec(),
            failures: self.failures - start.failures,
            elements: self.elements.saturating_sub(elements),
            reads,
            secrets: if self.trail.has_searched_since(mark) { Some(secrets) } else { None },
            reader: self.scope.function_context().and_then(|context| context.reader),
        }));
        product
    }

    /// Makes a result's reads this evaluation's own, if they would give the same now.
    fn takes_reads<T>(&mut self, kept: &mut Kept<T>) -> bool {
        if kept.reads.is_empty() {
            return true;
        }
        let context = self.scope.function_context().unwrap_or_default();
        let reads = Read::All(kept.reads.clone());
        if !reads.still_holds(&context, kept.reader) {
            return false;
        }
        kept.reader = context.reader;
        self.trail.push(reads);
        true
    }
}
