from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PluginsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PluginsResponse(_message.Message):
    __slots__ = ("plugins",)
    class Plugin(_message.Message):
        __slots__ = ("type", "id", "exports")
        class ExportsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        TYPE_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        EXPORTS_FIELD_NUMBER: _ClassVar[int]
        type: str
        id: str
        exports: _containers.ScalarMap[str, str]
        def __init__(self, type: _Optional[str] = ..., id: _Optional[str] = ..., exports: _Optional[_Mapping[str, str]] = ...) -> None: ...
    PLUGINS_FIELD_NUMBER: _ClassVar[int]
    plugins: _containers.RepeatedCompositeFieldContainer[PluginsResponse.Plugin]
    def __init__(self, plugins: _Optional[_Iterable[_Union[PluginsResponse.Plugin, _Mapping]]] = ...) -> None: ...
