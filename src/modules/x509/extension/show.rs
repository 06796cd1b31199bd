//! Decodes an extension into what `read_certificate` shows of it.

use super::{KEY_USAGES, NAMED_OIDS, REASONS, TLS_FEATURES};
use crate::function::prelude::*;
use crate::modules::x509::der::{self, Node, nested, plain};
use crate::modules::x509::name::{show_general, show_part};

fn each<T: Into<Value>>(list: Option<Node>, show: impl Fn(Node) -> T) -> Value {
    list.map(Node::items).unwrap_or_default().into_iter().map(show).collect()
}

fn values<T: Into<Value>>(list: Node, show: impl Fn(Node) -> T) -> Map {
    map! { "value" => each(Some(list), show) }
}

fn oid_name(oid: Node) -> String {
    let dotted = oid.dotted();
    NAMED_OIDS.iter().find(|(_, known)| *known == dotted).map_or(dotted, |(name, _)| (*name).into())
}

pub fn basic_constraints(node: Node) -> Map {
    map! {
        "ca" => node.find(der::BOOLEAN).is_some_and(|flag| flag.number() != 0),
        "pathlen" => node.find(der::INTEGER).map(Node::number),
    }
}

pub fn key_usage(node: Node) -> Map {
    KEY_USAGES.iter().enumerate().map(|(place, usage)| (*usage, node.has_flag(place))).collect()
}

pub fn purposes(node: Node) -> Map {
    values(node, oid_name)
}

pub fn subject_key(node: Node) -> Map {
    map! { "value" => der::to_hex(node.body) }
}

pub fn authority_key(node: Node) -> Map {
    map! {
        "keyid" => node.find(plain(0)).map(|identifier| der::to_hex(identifier.body)),
        "issuer" => node.find(nested(1)).map(|names| each(Some(names), show_general)),
        "issuer_sn" => node.find(plain(2)).map(|serial| der::to_hex(der::significant(serial.body))),
    }
}

pub fn names(node: Node) -> Map {
    values(node, show_general)
}

pub fn access(node: Node) -> Map {
    values(node, |it| map! { it.item(0).map(oid_name) => it.item(1).map(Node::text) })
}

pub fn distribution(node: Node) -> Map {
    values(node, |point| {
        let name = |tag| point.find(nested(0))?.find(tag);
        let is_given = |place: &usize| point.find(plain(1)).is_some_and(|reasons| reasons.has_flag(*place));
        let mut reasons: Vec<_> = (0..REASONS.len()).filter(is_given).map(|place| REASONS[place]).collect();
        reasons.sort_unstable();
        map! {
            "crlissuer" => each(point.find(nested(2)), show_general),
            "fullname" => each(name(nested(0)), show_general),
            "reasons" => reasons,
            "relativename" => name(nested(1)).map(show_part),
        }
    })
}

fn qualifier(node: Node) -> Map {
    let Some(notice) = node.find(der::SEQUENCE) else {
        return map! { "practice_statement" => node.item(1).map(Node::text) };
    };
    let reference = notice.find(der::SEQUENCE);
    map! {
        // As Salt spells it.
        "organizataion" => reference.and_then(|it| it.item(0)).map(Node::text),
        "notice_numbers" => reference.map(|it| each(it.item(1), |number| number.number())),
        "explicit_text" => notice.items().into_iter().find(|it| it.tag != der::SEQUENCE).map(Node::text),
    }
}

pub fn policies(node: Node) -> Map {
    values(node, |policy| map! { policy.item(0).map(Node::dotted) => each(policy.item(1), qualifier) })
}

pub fn policy_constraints(node: Node) -> Map {
    map! {
        "inhibitPolicyMapping" => node.find(plain(1)).map(Node::number),
        "requireExplicitPolicy" => node.find(plain(0)).map(Node::number),
    }
}

pub fn count(node: Node) -> Map {
    map! { "value" => node.number() }
}

pub fn name_constraints(node: Node) -> Map {
    let subtrees = |place| each(node.find(nested(place)), |subtree| subtree.item(0).map(show_general));
    map! { "excluded" => subtrees(1), "permitted" => subtrees(0) }
}

pub fn mark(_: Node) -> Map {
    map! { "value" => true }
}

pub fn tls_features(node: Node) -> Map {
    values(node, |feature| {
        let known = TLS_FEATURES.iter().find(|(_, number)| *number == feature.number());
        known.map_or(feature.number().into(), |(name, _)| Value::from(*name))
    })
}
