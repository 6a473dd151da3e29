//! What changing an attribute of a guest takes: a restart, or root's own login.

use crate::table::{Attr, Group, Place, Slots};

/// When a running guest takes a change. An attribute that declares none has its block's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    AtOnce,
    AtRestart,
    /// Adding the device needs no restart. Changing or removing it does.
    AtOnceWhenAdded,
    /// Turning it on or off needs a restart, and any other change does not.
    AtOnceWhileOn,
    /// At once if the VM's `hotplug` has this feature, and else at a restart.
    HotPlug(&'static str),
    /// The guest reads it when it boots. Proxmox never lists it as pending.
    ReadAtBoot,
}

/// The values that only `root@pam` may write, and not through an API token.
#[derive(Clone, Copy)]
pub struct RootOnly {
    /// Takes Proxmox's text for the value, which is empty for a removal.
    pub covers: fn(&str) -> bool,
    /// Completes "Only root@pam may".
    pub action: &'static str,
}

impl RootOnly {
    pub const ANY: Self = Self { covers: |_| true, action: "change it" };
    pub const UNLESS_REMOVED: Self = Self { covers: |text| !text.is_empty(), action: "set it" };
    pub const PATH: Self = Self { covers: |text| text.starts_with('/'), action: "set it to a path on the node" };
}

impl Attr {
    pub const fn takes_effect(self, effect: Effect) -> Self {
        Self { effect: Some(effect), ..self }
    }

    pub const fn at_once(self) -> Self {
        self.takes_effect(Effect::AtOnce)
    }

    pub const fn needs_restart(self) -> Self {
        self.takes_effect(Effect::AtRestart)
    }

    pub const fn hot_plugs(self, feature: &'static str) -> Self {
        self.takes_effect(Effect::HotPlug(feature))
    }

    pub const fn read_at_boot(self) -> Self {
        self.takes_effect(Effect::ReadAtBoot)
    }

    pub const fn root_only(self) -> Self {
        self.root_only_for(RootOnly::ANY)
    }

    pub const fn root_only_for(self, values: RootOnly) -> Self {
        Self { root_only: Some(values), ..self }
    }

    /// The description, with who may write the attribute.
    pub fn description(&self) -> String {
        let restriction = self.root_only.map(|rule| format!(" Only root@pam may {}.", rule.action));
        format!("{}{}", self.doc, restriction.unwrap_or_default())
    }
}

/// What a table says of one place in Proxmox.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    /// The attribute that is kept there, or the block whose entry is that whole key.
    pub attr: Option<&'static Attr>,
    /// The block whose entry is the key, such as `disk`.
    pub device: Option<&'static Attr>,
    /// The attribute's effect, or else that of the nearest block around it.
    pub effect: Option<Effect>,
}

/// For a whole key that is declared only by its sub-keys, the first of those stands in.
pub fn declared_at(attrs: &'static [Attr], place: &Place) -> Declared {
    search(attrs, place, Declared::default()).unwrap_or_default()
}

fn search(attrs: &'static [Attr], place: &Place, outer: Declared) -> Option<Declared> {
    attrs.iter().find_map(|attr| {
        let here = Declared { attr: Some(attr), effect: attr.effect.or(outer.effect), ..outer };
        let Some(group) = attr.group() else {
            let own = attr.place(if outer.device.is_some() { &place.key } else { "" })?;
            let stands_in = place.sub_key.is_none() && outer.device.is_none();
            return (own.key == place.key && (own.sub_key == place.sub_key || stands_in)).then_some(here);
        };
        if matches!(group.slots, Slots::Always | Slots::Optional) {
            return search(group.attrs, place, here);
        }
        let device = Some(Declared { device: Some(attr), ..here }).filter(|_| group.has_key(&place.key))?;
        let whole = Declared { attr: device.attr.filter(|_| place.sub_key.is_none()), ..device };
        search(group.attrs, place, device).or(Some(whole))
    })
}

impl Group {
    fn has_key(&self, key: &str) -> bool {
        match self.slots {
            Slots::Always | Slots::Optional => false,
            Slots::Device(own) | Slots::Listed(own) => key == own,
            Slots::Numbered(prefix) | Slots::Keyed(prefix) => {
                key.strip_prefix(prefix).is_some_and(|number| number.parse::<u8>().is_ok())
            }
            Slots::Named(family) => key.split_once('/').is_some_and(|(own, _)| own == family),
        }
    }
}
