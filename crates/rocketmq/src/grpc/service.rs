//! The table of the service's methods.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;
use tower::service_fn;

use super::Connection;
use super::call::Call;
use super::proto::{Response, Status, StatusResponse};
use super::status::Outcome;
use crate::rules::excerpt;

/// Room for the largest body, and to tell a client whose body is somewhat too large so in the protocol's own words.
const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_SETTINGS_BYTES: usize = 1 << 20;

type Answer = hyper::Response<Body>;

pub(super) async fn answer(connection: Arc<Connection>, request: hyper::Request<Incoming>) -> Answer {
    let call = Arc::new(Call::new(connection, &request.headers().clone()).await);
    let path = request.uri().path();
    match path.strip_prefix("/apache.rocketmq.v2.MessagingService/").unwrap_or_default() {
        "QueryRoute" => unary(call, request, Call::query_route).await,
        "QueryAssignment" => unary(call, request, Call::query_assignment).await,
        "Heartbeat" => unary(call, request, heartbeat).await,
        "SendMessage" => unary(call, request, Call::send).await,
        "EndTransaction" => unary(call, request, Call::end_transaction).await,
        "RecallMessage" => unary(call, request, Call::recall).await,
        "AckMessage" => unary(call, request, Call::acknowledge).await,
        "ChangeInvisibleDuration" => unary(call, request, Call::change_invisible_duration).await,
        "ForwardMessageToDeadLetterQueue" => unary(call, request, Call::forward_to_dead_letters).await,
        "NotifyClientTermination" => unary(call, request, Call::terminate).await,
        "ReceiveMessage" => {
            let request = counted(call.clone(), request);
            let receive = service_fn(move |request: tonic::Request<_>| {
                let receiving = call.clone().receive(request.into_inner());
                async { Ok(tonic::Response::new(receiving.await)) }
            });
            codec(MAX_REQUEST_BYTES).server_streaming(receive, request).await
        }
        "Telemetry" => {
            let converse = service_fn(move |request: tonic::Request<_>| {
                std::future::ready(Ok(tonic::Response::new(call.clone().telemetry(request.into_inner()))))
            });
            codec(MAX_SETTINGS_BYTES).streaming(converse, request).await
        }
        _ => tonic::Status::unimplemented(format!("JunctionMQ does not serve {:?}", excerpt(path))).into_http(),
    }
}

/// The call itself has kept its connection alive.
async fn heartbeat(call: Arc<Call>, (): ()) -> Outcome<StatusResponse> {
    call.client_id().map(|_| StatusResponse::default())
}

fn codec<Q: prost::Message + Default + 'static, A: Response>(limit_bytes: usize) -> Grpc<ProstCodec<A, Q>> {
    Grpc::new(ProstCodec::default()).max_decoding_message_size(limit_bytes)
}

/// Counts a request's bytes against its connection as they arrive.
fn counted(call: Arc<Call>, request: hyper::Request<Incoming>) -> hyper::Request<Body> {
    request.map(|body| {
        Body::new(body.map_frame(move |frame| {
            call.hold(frame.data_ref().map_or(0, |data| data.len()));
            frame
        }))
    })
}

async fn unary<Q, A, F>(call: Arc<Call>, request: hyper::Request<Incoming>, method: fn(Arc<Call>, Q) -> F) -> Answer
where
    Q: prost::Message + Default + 'static,
    A: Response,
    F: Future<Output = Outcome<A>>,
{
    let request = counted(call.clone(), request);
    let serve = service_fn(move |request: tonic::Request<Q>| {
        let outcome = method(call.clone(), request.into_inner());
        async {
            let mut response = outcome.await.unwrap_or_else(A::only);
            response.status().get_or_insert_with(Status::ok);
            Ok(tonic::Response::new(response))
        }
    });
    codec(MAX_REQUEST_BYTES).unary(serve, request).await
}
