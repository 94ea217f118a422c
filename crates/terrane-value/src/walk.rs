//! Visiting and rebuilding the parts of a value, and taking marks off them and putting them back.

use std::collections::BTreeMap;

use crate::{Kind, Marks, Path, PathError, PathStep, Value};

impl Value {
    /// Visits the value and then its parts. `visit` returns whether to go into the part that it was given.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&Path, &'a Value) -> bool) {
        self.walk_from(&mut Path::root(), &mut visit);
    }

    fn walk_from<'a>(&'a self, path: &mut Path, visit: &mut impl FnMut(&Path, &'a Value) -> bool) {
        if visit(path, self) {
            for (step, child) in self.steps() {
                path.push(step);
                child.walk_from(path, visit);
                path.pop();
            }
        }
    }

    /// Rebuilds the value from the leaves up: `change` sees each part after that part's children have changed.
    #[must_use]
    pub fn transform(&self, mut change: impl FnMut(&Path, Value) -> Value) -> Value {
        self.transform_from(&mut Path::root(), &mut change)
    }

    fn transform_from(&self, path: &mut Path, change: &mut impl FnMut(&Path, Value) -> Value) -> Value {
        let mut children = Vec::with_capacity(self.children().len());
        for (step, child) in self.steps() {
            path.push(step);
            children.push(child.transform_from(path, change));
            path.pop();
        }
        change(path, if children.is_empty() { self.clone() } else { self.with_children(children) })
    }

    /// Applies `change` to each child. An error gains the step to the child.
    pub(crate) fn try_map_children<T>(
        &self,
        mut change: impl FnMut(usize, &Value) -> Result<T, PathError>,
    ) -> Result<Vec<T>, PathError> {
        let children = self.children().iter().enumerate();
        children.map(|(index, child)| change(index, child).map_err(|error| error.within(self.step_to(index)))).collect()
    }

    /// The value with one part replaced, or `None` if the steps lead nowhere.
    pub fn replace_at(&self, path: &[PathStep], part: Value) -> Option<Value> {
        let Some((step, rest)) = path.split_first() else { return Some(part) };
        let index = step.position_in(self)?;
        let mut children = self.children().to_vec();
        children[index] = children[index].replace_at(rest, part)?;
        Some(self.with_children(children))
    }

    /// Takes off every mark, and says where each was. [`Value::mark_paths`] is the inverse.
    pub fn unmark_deep(&self) -> (Value, Vec<(Path, Marks)>) {
        (self.unmarked_deep(), self.marked_paths())
    }

    pub fn marked_paths(&self) -> Vec<(Path, Marks)> {
        let mut found = Vec::new();
        self.walk(|path, part| {
            if !part.marks().is_empty() {
                found.push((path.clone(), part.marks()));
            }
            !part.inner_marks().is_empty()
        });
        found
    }

    #[must_use]
    pub fn unmarked_deep(&self) -> Value {
        self.without_marks_deep(self.deep_marks())
    }

    /// Takes some marks off the value and all its parts.
    #[must_use]
    pub fn without_marks_deep(&self, marks: Marks) -> Value {
        let mut bare = self.unmarked();
        if self.inner_marks().without(marks) != self.inner_marks() {
            bare = bare.with_children(self.children().iter().map(|child| child.without_marks_deep(marks)).collect());
        }
        bare.with_marks(self.marks().without(marks))
    }

    /// Adds marks to the parts that the paths lead to. A path into a set marks the set; one that leads nowhere is
    /// passed over.
    #[must_use]
    pub fn mark_paths(&self, paths: &[(Path, Marks)]) -> Value {
        self.mark_steps(paths.iter().map(|(path, marks)| (path.as_slice(), *marks)).collect())
    }

    fn mark_steps(&self, paths: Vec<(&[PathStep], Marks)>) -> Value {
        let mut own = Marks::NONE;
        let mut by_child: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (path, marks) in paths {
            match (path.split_first(), self.kind()) {
                (None, _) | (_, Kind::Set([_, ..])) => own |= marks,
                (Some((step, rest)), _) => {
                    if let Some(index) = step.position_in(self) {
                        by_child.entry(index).or_default().push((rest, marks));
                    }
                }
            }
        }
        if by_child.is_empty() {
            return self.clone().with_marks(own);
        }
        let mut children = self.children().to_vec();
        for (index, paths) in by_child {
            children[index] = children[index].mark_steps(paths);
        }
        self.with_children(children).with_marks(own)
    }
}
