//! A virtual method of a C++ class.

use super::ty::Type;

/// A virtual method that a class declares, whether or not it overrides another.
#[derive(Clone, Debug)]
pub struct VirtualMethod {
    name: String,
    ty: Type,
    slot: Option<u64>,
}

impl VirtualMethod {
    /// A method of the function type `ty`. Its name ends in any `const`, `&` or `&&`.
    pub fn new(name: impl Into<String>, ty: Type, slot: Option<u64>) -> Self {
        Self { name: name.into(), ty, slot }
    }

    /// Such as `draw`, `size const` or `~Widget`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes, besides `this`, and returns.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Its index in the virtual table. Compilers do not record that of a destructor.
    pub fn slot(&self) -> Option<u64> {
        self.slot
    }
}
