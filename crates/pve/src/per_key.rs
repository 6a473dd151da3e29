//! One shared value for each key, such as a node's queue or a folder's lock.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Each value is made when its key is first asked for.
pub struct PerKey<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for PerKey<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> PerKey<K, V> {
    /// The key's value, which `new` makes if there is none yet.
    pub fn get_or(&self, key: K, new: impl FnOnce() -> V) -> Arc<V> {
        Arc::clone(self.lock().entry(key).or_insert_with(|| Arc::new(new())))
    }

    /// The key's value, which is the default if there is none yet.
    pub fn get(&self, key: K) -> Arc<V>
    where
        V: Default,
    {
        self.get_or(key, V::default)
    }

    /// Those who hold the value keep it, and the next caller gets a new one.
    pub fn forget(&self, key: &K) {
        self.lock().remove(key);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<K, Arc<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
