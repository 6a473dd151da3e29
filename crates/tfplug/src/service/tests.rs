//! What a real CLI never sends, or a correct provider never does.

use futures_util::StreamExt;
use tokio::sync::Notify;
use tonic::Request;

use super::*;
use crate::wire::proto::provider_server::Provider as _;
use crate::{
    Attribute, Block, ByName, FunctionError, Invocation, Parameter, Presence, Signature, Type, Value, async_trait,
};

/// A provider that overrides nothing that it need not, with an action and a function that misbehave on request.
struct Careless(Block);

#[async_trait]
impl Provider for Careless {
    type Context = Notify;

    fn schema(&self) -> Block {
        self.0.clone()
    }

    fn resources(&self) -> ByName<dyn Resource<Notify>> {
        Vec::new()
    }

    fn data_sources(&self) -> ByName<dyn DataSource<Notify>> {
        Vec::new()
    }

    fn functions(&self) -> ByName<dyn Function> {
        vec![("careless".into(), Arc::new(Careless(Block::default())))]
    }

    fn actions(&self) -> ByName<dyn Action<Notify>> {
        vec![("wait".into(), Arc::new(WaitForStop))]
    }

    fn validate(&self, _: &Value, _: &mut Diagnostics) {}

    async fn configure(&self, _: Value, _: CancellationToken, _: &mut Diagnostics) -> Result<Notify, Diagnostic> {
        Ok(Notify::new())
    }
}

impl Function for Careless {
    fn signature(&self) -> Signature {
        Signature::new([Parameter::new("mistake", Type::Number, "")], Type::Bool, "")
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        match arguments[0].as_int() {
            Some(0) => Ok("no bool".into()),
            Some(1) => Err(FunctionError::new("no such argument").at(7)),
            _ => panic!("careless"),
        }
    }
}

struct WaitForStop;

#[async_trait]
impl Action<Notify> for WaitForStop {
    fn schema(&self) -> Block {
        Block::default()
    }

    async fn invoke(
        &self,
        ended: &Notify,
        _: Value,
        invocation: &Invocation,
        _: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        invocation.progress("waiting");
        invocation.stop().cancelled().await;
        ended.notify_one();
        Ok(())
    }
}

fn service() -> Service<Careless> {
    Service::new(Careless(Block::default()), CancellationToken::new())
}

#[tokio::test]
async fn the_legacy_type_system_is_the_default() {
    assert!(
        service().plan_resource_change(Request::new(Default::default())).await.unwrap().get_ref().legacy_type_system
    );
    assert!(
        service().apply_resource_change(Request::new(Default::default())).await.unwrap().get_ref().legacy_type_system
    );
}

#[test]
fn a_collection_of_dynamic_values_is_refused_by_name() {
    let attributes = vec![Attribute::new("rows", Type::List(Box::new(Type::dynamic())), Presence::Optional, "")];
    let service = Service::new(Careless(Block { attributes, ..Block::default() }), CancellationToken::new());
    assert!(service.schemas().unwrap_err().detail.starts_with("In rows of the provider block,"));
}

#[tokio::test]
async fn every_mistake_in_a_call_is_an_error() {
    let cases: [(&str, &[u8], &str); 7] = [
        ("missing", &[0], "has no function"),
        ("careless", &[], "too few"),
        ("careless", &[0, 0], "too many"),
        ("careless", &[0xc3], "expected a number"),
        ("careless", &[0], "wrong type"),
        ("careless", &[1], "no such argument"),
        ("careless", &[2], "crashed"),
    ];
    for (name, bytes, expected) in cases {
        let arguments = bytes.iter().map(|byte| proto::DynamicValue { msgpack: vec![*byte], json: Vec::new() });
        let request = proto::CallRequest { name: name.to_owned(), arguments: arguments.collect() };
        let error = service().call_function(Request::new(request)).await.unwrap().into_inner().error.unwrap();
        assert!(error.text.contains(expected) && error.argument.is_none_or(|index| index == 0), "{error:?}");
    }
}

#[tokio::test]
async fn an_action_that_cannot_start_completes_with_an_error() {
    let events: Vec<_> = service().invoke(Default::default()).await.map(|event| event.kind).collect().await;
    assert!(matches!(&events[..], [Some(proto::action_event::Kind::Completed(end))] if end.diagnostics.len() == 1));
}

#[tokio::test]
async fn an_action_is_asked_to_stop_when_the_cli_hangs_up() {
    let service = service();
    service.configure(&Default::default(), &mut Diagnostics::new()).await.unwrap();
    let mut events = Box::pin(service.invoke(proto::ConfigRequest { type_name: "wait".into(), config: None }).await);
    events.next().await.unwrap();
    drop(events);
    let ended = service.context().unwrap().notified();
    tokio::time::timeout(std::time::Duration::from_secs(10), ended).await.unwrap();
    assert!(!service.stop.is_cancelled());
}
