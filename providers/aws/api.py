"""botocore, with its own retries off and its errors translated. Each method makes one attempt."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autoscaler.plugins import CloudError, CredentialsError, RefusedError, TransientError, UncertainWriteError

Record = dict[str, Any]

# A private cluster may have no endpoint for EKS, and waiting for it would hold up every group of the region.
_SHORT_TIMEOUTS = {"eks": 3.0}
_TRY_LATER = {
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
    "RequestLimitExceeded",
    "ResourceContention",
    "ScalingActivityInProgress",
}
_BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidIdentityToken",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}


class Api:
    """One region. Operations are named as in IAM, such as `autoscaling:SetDesiredCapacity`."""

    def __init__(self, region: str | None, timeout: float) -> None:
        self._region = region
        self._timeout = timeout
        self._lock = threading.Lock()
        self._session: Any = None
        self._clients: dict[str, Any] = {}

    @property
    def region(self) -> str:
        with self._translated("autoscaling", is_write=False):
            return str(self._client("autoscaling").meta.region_name)

    def patience(self, operation: str) -> float | None:
        """The timeout of an operation that is not worth a second wait. None for the others."""
        short = _SHORT_TIMEOUTS.get(operation.partition(":")[0])
        return short and min(short, self._timeout)

    def get(self, operation: str, **parameters: Any) -> Record:
        with self._translated(operation, is_write=False):
            return self._call(operation, parameters)

    def send(self, operation: str, **parameters: Any) -> None:
        with self._translated(operation, is_write=True):
            self._call(operation, parameters)

    def _call(self, operation: str, parameters: Record) -> Record:
        from botocore import xform_name

        service, _, name = operation.partition(":")
        answer: Record = getattr(self._client(service), xform_name(name))(**parameters)
        return answer

    def _client(self, service: str) -> Any:
        from botocore.config import Config
        from botocore.exceptions import NoCredentialsError

        from providers.aws.models import new_session

        with self._lock:
            if self._session is None:
                # A client made without credentials never looks for them again.
                session = new_session(self._region)
                if session.get_credentials() is None:
                    raise NoCredentialsError
                self._session = session
            if service not in self._clients:
                timeout = self.patience(service) or self._timeout
                config = Config(
                    retries={"mode": "standard", "total_max_attempts": 1},
                    connect_timeout=timeout,
                    read_timeout=timeout,
                    user_agent_extra="nodegroup-autoscaler",
                )
                self._clients[service] = self._session.create_client(service, config=config)
            return self._clients[service]

    @contextmanager
    def _translated(self, operation: str, *, is_write: bool) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if _code_of(error) in _BAD_CREDENTIALS:
                # Keys that were read from a file are only read again by a new session.
                with self._lock:
                    self._session, self._clients = None, {}
            raise _translate(error, operation, UncertainWriteError if is_write else TransientError) from error


def _code_of(error: Exception) -> str:
    answer = getattr(error, "response", None)
    return str(answer.get("Error", {}).get("Code")) if isinstance(answer, dict) else ""


def _translate(error: Exception, operation: str, no_answer: type[CloudError]) -> CloudError:
    from botocore import exceptions as boto

    match error:
        case boto.ClientError():
            return _translate_answer(error.response, operation, no_answer)
        case boto.NoCredentialsError():
            return CredentialsError(
                "no AWS credentials were found; give the pod an IAM role, "
                "or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        case (
            boto.PartialCredentialsError()
            | boto.CredentialRetrievalError()
            | boto.ProfileNotFound()
            | boto.TokenRetrievalError()
            | boto.SSOError()
            | FileNotFoundError()
        ):
            return CredentialsError(f"the AWS credentials cannot be loaded: {error}")
        case boto.NoRegionError():
            return CloudError("no AWS region is set; add `region` to the provider block, or set AWS_REGION")
        case boto.SSLError() | boto.HTTPClientError():
            return no_answer(f"AWS did not answer {operation}: {error}")
        case boto.ConnectionError():
            return TransientError(f"AWS cannot be reached: {error}")
        case boto.BotoCoreError() | ValueError():
            return CloudError(f"{operation} cannot be sent: {error}")
    return no_answer(f"the answer to {operation} cannot be understood ({type(error).__name__})")


def _translate_answer(answer: Record, operation: str, no_answer: type[CloudError]) -> CloudError:
    status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
    code = answer.get("Error", {}).get("Code") or str(status)
    said = f"{code}: {answer.get('Error', {}).get('Message', '')}"
    if code in _TRY_LATER or status == 429:
        return TransientError(f"AWS is too busy for {operation} ({said})")
    if status >= 500:
        return no_answer(f"AWS failed on {operation} ({said})")
    if code in _BAD_CREDENTIALS:
        # The message for a wrong signature repeats the request, with its session token.
        return CredentialsError(f"AWS does not accept the credentials ({code})")
    # The Price List API denies with status 400.
    if status in (401, 403) or code == "AccessDeniedException":
        return CredentialsError(f"the AWS credentials do not allow {operation} ({said})")
    return RefusedError(f"AWS refused {operation} ({said})")
