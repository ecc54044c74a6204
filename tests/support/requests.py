"""A command as the dispatcher would hand it to the engine."""

from craps.services.messages.requests import Request, command_route, decode_body
from craps.services.messages.subjects import BODIES


def command_request(subject, data, traceparent=None):
    route = command_route(subject)
    return Request(route, decode_body(BODIES[route.role][route.verb], data), traceparent)
