"""The calls of containerd's own API that fill gaps in CRI. It serves them on the same socket."""

from podwright.rpc.calls import Method
from podwright.wire import containerd_images_pb2 as images
from podwright.wire import containerd_pb2 as content
from podwright.wire import containerd_plugins_pb2 as plugins
from podwright.wire import containerd_tasks_pb2 as tasks

_CONTENT = "containerd.services.content.v1.Content"
_IMAGES = "containerd.services.images.v1.Images"
_INTROSPECTION = "containerd.services.introspection.v1.Introspection"
_TASKS = "containerd.services.tasks.v1.Tasks"
_NAMESPACE = (("containerd-namespace", "k8s.io"),)

LIST_DOWNLOADS = Method(
    _CONTENT, "ListStatuses", content.ListStatusesRequest, content.ListStatusesResponse, metadata=_NAMESPACE
)
LIST_IMAGE_NAMES = Method(_IMAGES, "List", images.ListImagesRequest, images.ListImagesResponse, metadata=_NAMESPACE)
LIST_PLUGINS = Method(_INTROSPECTION, "Plugins", plugins.PluginsRequest, plugins.PluginsResponse)
WAIT_FOR_TASK = Method(_TASKS, "Wait", tasks.WaitRequest, tasks.WaitResponse, metadata=_NAMESPACE)
DELETE_TASK = Method(_TASKS, "Delete", tasks.DeleteTaskRequest, tasks.DeleteResponse, metadata=_NAMESPACE)
