//! A consistent copy of the data folder, as a tar archive.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http_body_util::channel::{Channel, Sender};
use junctionmq_core::{Backup, BackupError};
use serde_json::json;

use crate::auth::Administrator;
use crate::{ApiError, ApiResult, App, blocking};

const BLOCK_BYTES: u64 = 512;
const CHUNK_BYTES: usize = 512 << 10;
/// A download holds up reclaiming, so one that takes nothing for this long is ended.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub fn routes() -> Router<App> {
    Router::new().route("/api/backup", get(download))
}

async fn download(Administrator(caller): Administrator) -> ApiResult<Response> {
    let operator = caller.operator();
    let backup = blocking(move || {
        operator.backup().map_err(|error| match error {
            BackupError::Busy => ApiError::conflict(error),
            BackupError::Store(_) => ApiError::unavailable(error),
        })
    })
    .await?;
    let files = backup.files().iter().map(|file| BLOCK_BYTES + file.size_bytes.next_multiple_of(BLOCK_BYTES));
    let bytes = files.sum::<u64>() + 2 * BLOCK_BYTES;
    caller.audit("backup.create", None, "", json!({ "bytes": bytes })).await?;
    let ((mut sender, body), seconds) = (Channel::new(2), caller.operator().now() / 1000);
    tokio::spawn(async move {
        if let Err(error) = archive(Arc::new(backup), seconds, &mut sender).await {
            tracing::warn!(%error, "a backup ended early");
            sender.abort(error);
        }
    });
    let headers = [
        (CONTENT_TYPE, "application/x-tar".to_owned()),
        (CONTENT_LENGTH, bytes.to_string()),
        (CONTENT_DISPOSITION, "attachment; filename=\"junctionmq-backup.tar\"".to_owned()),
    ];
    Ok((headers, Body::new(body)).into_response())
}

async fn archive(backup: Arc<Backup>, seconds: u64, sender: &mut Sender<Bytes, io::Error>) -> io::Result<()> {
    for (index, file) in backup.files().iter().enumerate() {
        let mut header = tar::Header::new_gnu();
        header.set_path(&file.name)?;
        header.set_size(file.size_bytes);
        header.set_mode(0o600);
        header.set_mtime(seconds);
        header.set_cksum();
        send(sender, Bytes::copy_from_slice(header.as_bytes())).await?;
        for offset in (0..file.size_bytes).step_by(CHUNK_BYTES) {
            let backup = backup.clone();
            send(sender, tokio::task::spawn_blocking(move || backup.read(index, offset, CHUNK_BYTES)).await??).await?;
        }
        send(sender, vec![0; (file.size_bytes.next_multiple_of(BLOCK_BYTES) - file.size_bytes) as usize].into())
            .await?;
    }
    // The client may ask for another backup as soon as it has the last byte.
    drop(backup);
    send(sender, vec![0; 2 * BLOCK_BYTES as usize].into()).await
}

async fn send(sender: &mut Sender<Bytes, io::Error>, bytes: Bytes) -> io::Result<()> {
    tokio::time::timeout(STALL_TIMEOUT, sender.send_data(bytes))
        .await?
        .map_err(|_| io::Error::other("the client hung up"))
}
