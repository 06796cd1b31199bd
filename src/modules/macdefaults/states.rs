//! The states `macdefaults.write` and `macdefaults.absent`.

use super::Type;
use crate::function::prelude::*;
use crate::tools::plist;

pub fn register(module: &mut Module) {
    module
        .state("write", write, "macOS: makes sure that a preference has a value.")
        .validates(|_, args: Write| args.wanted().map(drop));
    module.state("absent", absent, "macOS: makes sure that a preference is not set.");
}

arguments! {
    struct Write {
        name: String,
        domain: String,
        value: Value,
        /// `string`, `data`, `int`, `float`, `bool`, `date`, `array`, `array-add`, `dict` or `dict-add`.
        vtype: Option<Type>,
        /// Splits `name` into a path through dictionaries and arrays.
        name_separator: Option<String>,
        user: Option<String>,
    }

    struct Absent {
        name: String,
        domain: String,
        user: Option<String>,
        /// Splits `name` into a path through dictionaries and arrays.
        name_separator: Option<String>,
    }
}

impl Write {
    /// The value as `macdefaults.read` would return it.
    fn wanted(&self) -> Result<Value> {
        let property = self.vtype.map_or_else(|| plist::from_value(&self.value), |it| it.cast(&self.value));
        property.map(|property| plist::to_value(&property))
    }
}

fn write(cx: &Cx, args: Write) -> Result<StateResult> {
    let wanted = args.wanted()?;
    let Write { name, domain, vtype, name_separator, user, .. } = args;
    let read = args![&domain, &name, user.clone(); "key_separator" => name_separator.clone()];
    let is_set = match (vtype, cx.call("macdefaults.read", read)?, &wanted) {
        (Some(Type::ArrayAdd), Value::List(current), Value::List(added)) => current.ends_with(added),
        (Some(Type::DictAdd), Value::Map(current), Value::Map(added)) => {
            added.iter().all(|(key, value)| current.lookup(key) == Some(value))
        }
        (_, current, _) => current == wanted,
    };
    if is_set {
        return Ok(StateResult::ok(format!("{domain} {name} is already set to {wanted}")));
    }
    let changes = map! { "written" => format!("{domain} {name} is set to {wanted}") };
    if cx.test() {
        return Ok(StateResult::pending(format!("{domain} {name} would be set")).with_changes(changes));
    }
    let call = args![domain, name, wanted, vtype.map(Type::name), user; "key_separator" => name_separator];
    conclude(&cx.call("macdefaults.write", call)?, changes)
}

fn absent(cx: &Cx, Absent { name, domain, user, name_separator }: Absent) -> Result<StateResult> {
    let preference = || args![&domain, &name, user.clone(); "key_separator" => name_separator.clone()];
    if cx.call("macdefaults.read", preference())?.is_null() {
        return Ok(StateResult::ok(format!("{domain} {name} is already absent")));
    }
    if let Some((parent, _)) = name_separator.as_deref().and_then(|separator| name.rsplit_once(separator)) {
        let around = args![&domain, parent, user.clone(); "key_separator" => name_separator.clone()];
        if cx.call("macdefaults.read", around)?.as_list().is_some() {
            bail!("{name} is a place in an array, so each run would remove another item");
        }
    }
    let changes = map! { "absent" => format!("{domain} {name} is now absent") };
    if cx.test() {
        return Ok(StateResult::pending(format!("{domain} {name} would be removed")).with_changes(changes));
    }
    conclude(&cx.call("macdefaults.delete", preference())?, changes)
}

fn conclude(report: &Value, changes: Map) -> Result<StateResult> {
    if report.get("retcode").is_some_and(Value::is_truthy) {
        bail!("defaults failed: {}", report.get("stderr").map(Value::text).unwrap_or_default());
    }
    Ok(StateResult::ok("").with_changes(changes))
}
