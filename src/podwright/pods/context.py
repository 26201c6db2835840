"""What every pod's owner works with."""

import asyncio

import msgspec

from podwright.aio.places import Places
from podwright.config.settings import Settings
from podwright.images.pulls import Images
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.protocols import Events, Objects, Reporter, Resources, Volumes
from podwright.probes.handlers import Handlers
from podwright.rpc.calls import Channel
from podwright.runtime.pod_lister import PodLister
from podwright.runtime.user_namespaces import UserNamespaces


class Context(msgspec.Struct, frozen=True):
    settings: Settings
    layout: Layout
    facts: NodeFacts
    runtime: Channel
    lister: PodLister
    sandbox_places: Places
    images: Images
    volumes: Volumes
    resources: Resources
    user_namespaces: UserNamespaces
    objects: Objects
    handlers: Handlers
    events: Events
    reporter: Reporter
    taken_over: asyncio.Event | None = None  # Set once the work of the agent's start has died down.
