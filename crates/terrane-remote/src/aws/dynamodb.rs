//! The DynamoDB table of the `s3` backend: the lock, and the digest against which the peers check the state.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use terrane_backend::{Holder, LockInfo};

use super::account::{Account, ErrorReply};
use crate::Result;
use crate::lock_cells::Cell;

/// One item, which has one attribute besides its key.
pub struct Item {
    pub account: Arc<Account>,
    pub table: String,
    pub id: String,
    pub attribute: &'static str,
}

impl Item {
    pub fn read(&self) -> Result<Option<String>> {
        let reply = self.call("GetItem", json!({ "Key": self.key(), "ConsistentRead": true }))?.unwrap_or_default();
        Ok(reply.get("Item").map(|item| item[self.attribute]["S"].as_str().unwrap_or_default().to_owned()))
    }

    /// Says whether it did, which it does not if the item exists.
    pub fn create(&self, value: &str) -> Result<bool> {
        Ok(self.call("PutItem", self.only_if(None, json!({ "Item": self.with(value) })))?.is_some())
    }

    pub fn remove(&self) -> Result<()> {
        self.call("DeleteItem", json!({ "Key": self.key() })).map(drop)
    }

    fn key(&self) -> Json {
        json!({ "LockID": { "S": self.id } })
    }

    fn with(&self, value: &str) -> Json {
        json!({ "LockID": { "S": self.id }, self.attribute: { "S": value } })
    }

    fn only_if(&self, expected: Option<&str>, mut input: Json) -> Json {
        input["ConditionExpression"] = match expected {
            None => "attribute_not_exists(LockID)".into(),
            Some("") => "attribute_exists(LockID) AND attribute_not_exists(Info)".into(),
            Some(expected) => {
                input["ExpressionAttributeValues"] = json!({ ":expected": { "S": expected } });
                "Info = :expected".into()
            }
        };
        input
    }

    /// Nothing if the request's condition does not hold.
    fn call(&self, operation: &str, mut input: Json) -> Result<Option<Json>> {
        input["TableName"] = self.table.as_str().into();
        match self.account.call(
            "dynamodb",
            "application/x-amz-json-1.0",
            &format!("DynamoDB_20120810.{operation}"),
            &input,
        )? {
            Ok(reply) => Ok(Some(reply)),
            Err(ErrorReply { kind, .. }) if kind == "ConditionalCheckFailedException" => Ok(None),
            Err(ErrorReply { kind, error }) if kind == "ResourceNotFoundException" => Err(error.help(format!(
                "Create the table {:?} with the string partition key LockID, or correct `dynamodb_table`.",
                self.table
            ))),
            Err(ErrorReply { error, .. }) => Err(error),
        }
    }
}

/// The lock's own text is its version.
impl Cell for Item {
    fn get(&self) -> Result<Option<Holder>> {
        Ok(self.read()?.map(|text| Holder::parse(text.as_bytes(), text.clone())))
    }

    fn swap(&self, expected: Option<&str>, info: &LockInfo) -> Result<Option<String>> {
        let text = info.to_peers_json();
        Ok(self.call("PutItem", self.only_if(expected, json!({ "Item": self.with(&text) })))?.map(|_| text))
    }

    fn clear(&self, expected: &str) -> Result<bool> {
        Ok(self.call("DeleteItem", self.only_if(Some(expected), json!({ "Key": self.key() })))?.is_some())
    }
}
