"""The review app's web server. It listens on loopback, requires a token, and takes no file names."""

import io
import mimetypes
import secrets
from functools import cache
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, redirect, request, send_from_directory
from PIL import Image, ImageDraw
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError
from werkzeug.exceptions import HTTPException

from domainpath.errors import InputError
from domainpath.io.domain import Domain
from domainpath.io.fragments import parse_fragment, remove_box
from domainpath.io.images import UnreadableImageError, open_image
from domainpath.review.runs import format_title
from domainpath.review.session import Decision, Json, Session
from domainpath.workflow.completed_run import CompletedRun

HOST = "127.0.0.1"
STATIC_DIRECTORY = Path(__file__).parent / "static"
MAX_IMAGE_SIDES = {"small": 256, "large": 960, "whole": 1400}
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuditChange(BaseModel):
    """``expected_size`` is the audit's size as the tab last saw it, so a repeated request has no effect."""

    expected_size: NonNegativeInt
    count: PositiveInt = 1


class RowList(BaseModel):
    rows: list[NonNegativeInt]


def _render_jpeg(file: str, size: str, domain: Domain) -> bytes:
    """Return a sample's image, reduced to ``size``. For a box, "whole" is its image with the box outlined."""
    max_side = MAX_IMAGE_SIDES[size]
    if size == "whole" and (box := parse_fragment(file).box):
        image: Image.Image = open_image(remove_box(file), None, domain).convert("RGB")
        corners = box.x, box.y, box.x + box.width, box.y + box.height
        ImageDraw.Draw(image).rectangle(corners, outline="magenta", width=max(1, max(image.size) // 200))
    else:
        image = open_image(file, max_side, domain)
    image.thumbnail((max_side, max_side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return buffer.getvalue()


def _create_routes(runs: list[CompletedRun]) -> Blueprint:
    routes = Blueprint("review", __name__)

    @cache
    def get_session(run: int) -> Session:
        return Session(runs[run]) if run < len(runs) else abort(404)

    get_session(0)  # an error in opening the run is then reported on the terminal

    @routes.get("/")
    @routes.get("/<name>")
    def get_static_file(name: str = "index.html") -> Response:
        return send_from_directory(STATIC_DIRECTORY, name)

    @routes.get("/<int:run>/state")
    def get_state(run: int) -> Json:
        return {**get_session(run).get_state(), "runs": list(map(format_title, runs))}

    @routes.get("/<int:run>/progress")
    def get_progress(run: int) -> Json:
        return get_session(run).get_progress()

    @routes.get("/<int:run>/suggestions")
    def get_suggestions(run: int) -> Json:
        return get_session(run).get_suggestions()

    @routes.get("/<int:run>/groups")
    def get_groups(run: int) -> Json:
        return get_session(run).group_unknown_rows()

    @routes.get("/<int:run>/source_label_issues")
    def get_source_label_issues(run: int) -> list[Json]:
        return get_session(run).source_label_issues

    @routes.get("/<int:run>/likely/<int:row>")
    def get_likely_classes(run: int, row: int) -> list[str]:
        return get_session(run).list_likely_classes(row) if row in get_session(run).readable else []

    @routes.get("/<int:run>/similar/<int:row>")
    def get_similar_rows(run: int, row: int) -> list[int]:
        return get_session(run).find_similar_rows(row) if row in get_session(run).readable else []

    @routes.get("/<int:run>/search")
    def search_by_text(run: int) -> list[int]:
        return get_session(run).find_rows_by_text(request.args["text"])

    @routes.post("/<int:run>/names")
    def suggest_names(run: int) -> list[str]:
        return get_session(run).suggest_names(RowList.model_validate(request.json).rows)

    @routes.get("/<int:run>/<any(source, target):side>/<int:row>/<any(small, large, whole):size>")
    def get_image(run: int, side: str, row: int, size: str) -> Response:
        completed = get_session(run).completed
        files, domain = getattr(completed, side).files, getattr(completed.run, side).domain
        if row >= len(files):
            abort(404)
        try:
            jpeg = _render_jpeg(files[row], size, domain)
        except UnreadableImageError as error:
            abort(404, str(error))
        return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @routes.post("/<int:run>/decide")
    def save_decision(run: int) -> Json:
        decision = Decision.model_validate(request.json)
        if (last_row := max(decision.rows, default=0)) >= len(get_session(run).table.paths):
            abort(400, f"There is no row {last_row}.")
        return get_session(run).save_decision(decision)

    @routes.post("/<int:run>/learn")
    def refit_model(run: int) -> Json:
        get_session(run).refit_model()
        return get_state(run)

    @routes.post("/<int:run>/draw")
    def draw_audit(run: int) -> Json:
        change = AuditChange.model_validate(request.json)
        get_session(run).draw_audit(change.count, change.expected_size)
        return get_state(run)

    @routes.post("/<int:run>/undo_draw")
    def undo_draw(run: int) -> Json:
        get_session(run).table.undo_draw(AuditChange.model_validate(request.json).expected_size)
        return get_state(run)

    return routes


def make_app(runs: list[CompletedRun], token: str, ticket: str = "") -> Flask:
    """Create the WSGI app.

    Parameters
    ----------
    runs : list of CompletedRun
        The first one is opened by default.
    token : str
        The app is served under ``/<token>/``. A cookie would be sent to this machine's other ports too.
    ticket : str
        ``/<ticket>/`` redirects there once. It is for a browser's command line, which other users can read.

    Returns
    -------
    Flask
    """
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise
    app, tickets = Flask(__name__, static_folder=None), [ticket] if ticket else []
    app.register_blueprint(_create_routes(runs), url_prefix=f"/{token}")

    @app.before_request
    def check_request() -> Any:
        # Another site can point its own name at this machine. Any port is fine: SSH may forward one.
        if (
            request.host.partition(":")[0] not in (HOST, "localhost")
            or request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
            or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            abort(403, "Requests from other sites are refused. Paste the address into the address bar.")
        supplied_token = request.path.split("/")[1].encode()
        if tickets and secrets.compare_digest(supplied_token, ticket.encode()):
            tickets.clear()
            return redirect(f"/{token}/")
        if not secrets.compare_digest(supplied_token, token.encode()):
            abort(403, "Open the address that domainpath review printed when it last started.")
        return None

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def format_http_error(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(ValidationError)
    def format_error(error: Exception) -> Response:
        return Response(str(error), 500 if isinstance(error, OSError) else 400, mimetype="text/plain")

    return app


def serve_app(runs: list[CompletedRun], port: int = 0, open_browser: bool = True) -> None:
    """Print the app's address, which has a new token, and serve it until interrupted.

    Parameters
    ----------
    runs : list of CompletedRun
        Each one's target must set ``reviewed``. The first is opened by default.
    port : int
        On ``HOST``; 0 selects a free one.
    open_browser : bool

    Raises
    ------
    InputError
        If the port cannot be opened.
    """
    import logging
    import threading
    import webbrowser

    import waitress

    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24) if open_browser else ""
    app = make_app(runs, token, ticket)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a screen of thumbnails always queues
    try:
        server = waitress.create_server(app, host=HOST, port=port, threads=8)
    except OSError as error:
        raise InputError(f"Port {port}: {error.strerror}. Choose another with --port.") from None
    origin = f"http://{HOST}:{server.effective_port}"
    print(f"{origin}/{token}/\nEach decision is saved at once. Ctrl+C ends the app.", flush=True)
    if open_browser:  # a browser that runs in the terminal would block
        threading.Thread(target=webbrowser.open, args=[f"{origin}/{ticket}/"], daemon=True).start()
    server.run()
