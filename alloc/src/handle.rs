//! The traits that every handle passes through to its value.

/// Implements them for a handle that is `Deref<Target = T>`.
macro_rules! forward_to_value {
    ($Handle:ident) => {
        impl<T: ?Sized> AsRef<T> for $Handle<T> {
            fn as_ref(&self) -> &T {
                self
            }
        }

        impl<T: ?Sized> std::borrow::Borrow<T> for $Handle<T> {
            fn borrow(&self) -> &T {
                self
            }
        }

        impl<T: std::fmt::Debug + ?Sized> std::fmt::Debug for $Handle<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                T::fmt(self, f)
            }
        }

        impl<T: std::fmt::Display + ?Sized> std::fmt::Display for $Handle<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                T::fmt(self, f)
            }
        }

        impl<T: ?Sized> std::fmt::Pointer for $Handle<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Pointer::fmt(&std::ptr::from_ref::<T>(self), f)
            }
        }

        impl<T: std::error::Error + ?Sized> std::error::Error for $Handle<T> {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                T::source(self)
            }
        }

        impl<T: PartialEq + ?Sized> PartialEq for $Handle<T> {
            fn eq(&self, other: &Self) -> bool {
                T::eq(self, other)
            }
        }

        impl<T: Eq + ?Sized> Eq for $Handle<T> {}

        impl<T: PartialOrd + ?Sized> PartialOrd for $Handle<T> {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                T::partial_cmp(self, other)
            }
        }

        impl<T: Ord + ?Sized> Ord for $Handle<T> {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                T::cmp(self, other)
            }
        }

        impl<T: std::hash::Hash + ?Sized> std::hash::Hash for $Handle<T> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                T::hash(self, state);
            }
        }

        /// Moving a handle does not move its value.
        impl<T: ?Sized> Unpin for $Handle<T> {}
    };
}

pub(crate) use forward_to_value;
