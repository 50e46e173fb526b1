"""The Blob API of an account that has a hierarchical namespace."""

from xml.etree import ElementTree

from . import storage_items as items
from .messages import Reply, only, unimplemented
from .storage import Call, Operation
from .storage_auth import ACCOUNT
from .storage_errors import Failure, bad_header, element, xml, xml_reply
from .storage_items import CONDITIONS, check_conditions
from .tree import Node, Tree


def create_container(call: Call[Tree]) -> Reply:
    call.create_root(Tree(call.caller.oid, call.caller.oid, 0o750))
    return Reply(201, call.root.nodes[""].stamp())


def container_properties(call: Call[Tree]) -> Reply:
    if call.caller.scheme == "service SAS":
        raise Failure("AuthorizationFailure", "Only an account's signature allows this.")
    return Reply(200, call.root.nodes[""].stamp() | {"x-ms-namespace-enabled": "true"})


def existing(call: Call[Tree]) -> Node:
    if not (node := call.root.nodes.get(call.path)):
        raise Failure("BlobNotFound", "The blob does not exist.")
    check_conditions(call.request, node)
    return node


def metadata_of(node: Node) -> dict[str, str]:
    return ({"hdi_isfolder": "true"} if node.is_folder else {}) | node.metadata


def draft(call: Call[Tree]) -> Node:
    """The blob that a write would leave, as yet without content."""
    if call.request.path.endswith("/"):
        raise Failure("InvalidUri", "A blob's name cannot end in a slash here.")
    if old := call.root.nodes.get(call.path):
        call.caller.need("w")
        if call.headers.get("if-none-match") == "*":
            raise Failure("BlobAlreadyExists", "The blob exists already.")
    check_conditions(call.request, old)
    items.check_md5(call.request)
    metadata = items.given_metadata(call.request)
    node = call.root.draft(call.path, metadata.get("hdi_isfolder") == "true", call.caller.oid)
    node.metadata, node.blocks = metadata, {}
    node.properties = items.given_properties(call.request, "x-ms-blob-")
    return node


def put_blob(call: Call[Tree]) -> Reply:
    if call.header("x-ms-blob-type", "(Block|Append|Page)Blob") != "BlockBlob":
        raise unimplemented("blobs other than block blobs")
    node = draft(call)
    items.check_md5(call.request, "x-ms-blob-content-md5")
    plain = items.given_properties(call.request, "")
    # The only one of the six that counts under its x-ms-blob- name alone.
    plain.pop("Content-Disposition", None)
    digest = {"Content-MD5": items.md5(call.request.body)}
    node.data, node.properties = call.request.body, plain | node.properties | digest
    call.root.put(call.path, node, call.caller.oid)
    return Reply(201, node.stamp() | digest)


def put_block(call: Call[Tree]) -> Reply:
    block = call.parameter("blockid", ".+")
    size = len(items.from_base64(block) or b"")
    if not 0 < size <= 64:
        raise Failure("InvalidBlockId", "A block id is at most 64 bytes, in Base64.")
    if not call.request.body:
        raise bad_header("Content-Length")
    items.check_md5(call.request)
    items.check_crc64(call.request)
    staged = call.root.staged.setdefault(call.path, {})
    if len(items.from_base64(next(iter(staged), block)) or b"") != size:
        raise Failure("InvalidBlobOrBlock", "The ids of a blob's blocks must be equally long.")
    staged[block] = call.request.body
    digest = call.headers.get("content-md5")
    return Reply(201, {"Content-MD5": digest} if digest else {})


def put_block_list(call: Call[Tree]) -> Reply:
    node, old = draft(call), call.root.nodes.get(call.path)
    staged, committed = call.root.staged.get(call.path, {}), (old and old.blocks) or {}
    sources = {"Uncommitted": staged, "Committed": committed, "Latest": committed | staged}
    try:
        listed = ElementTree.fromstring(call.request.body)
        if listed.tag != "BlockList":
            raise ElementTree.ParseError
        blocks = [(each.text or "", sources[each.tag][each.text or ""]) for each in listed]
    except ElementTree.ParseError:
        raise Failure("InvalidXmlDocument", "The body is not a BlockList.") from None
    except KeyError:
        raise Failure("InvalidBlockList", "The list names a block that is missing.") from None
    if len(blocks) > 50_000:
        raise Failure("InvalidBlockList", "A blob may have 50,000 blocks.")
    node.data, node.blocks = b"".join(data for _, data in blocks), dict(blocks)
    call.root.put(call.path, node, call.caller.oid)
    return Reply(201, node.stamp())


def set_metadata(call: Call[Tree]) -> Reply:
    node = existing(call)
    node.metadata = items.given_metadata(call.request)
    node.touch()
    return Reply(200, node.stamp())


def set_properties(call: Call[Tree]) -> Reply:
    node = existing(call)
    node.properties = items.given_properties(call.request, "x-ms-blob-")
    node.touch()
    return Reply(200, node.stamp())


def read(call: Call[Tree]) -> Reply:
    node = existing(call)
    headers = node.access_headers() | items.metadata_headers(metadata_of(node))
    headers["x-ms-blob-type"] = "BlockBlob"
    headers["x-ms-creation-time"] = items.http_date(node.created)
    headers["x-ms-resource-type"] = "directory" if node.is_folder else "file"
    return items.download(call.request, node, headers, "x-ms-blob-content-md5")


def delete(call: Call[Tree]) -> Reply:
    if existing(call).is_folder and call.root.below(call.path):
        raise Failure("DirectoryIsNotEmpty", "The directory is not empty.")
    call.root.remove(call.path)
    return Reply(202)


def listed(name: str, node: Node, with_metadata: bool) -> str:
    content = dict.fromkeys(items.PROPERTIES, "") | node.content_headers()
    properties = xml(
        Creation_Time=items.http_date(node.created),
        Last_Modified=items.http_date(node.modified),
        Etag=node.etag,
        ResourceType="directory" if node.is_folder else "file",
        Content_Length=len(node.data),
        **content,
        BlobType="BlockBlob",
    )
    inside = f"{xml(Name=name)}<Properties>{properties}</Properties>"
    if with_metadata:
        pairs = (element(*pair) for pair in metadata_of(node).items())
        inside += f"<Metadata>{''.join(pairs)}</Metadata>"
    tag = "BlobPrefix" if name.endswith("/") else "Blob"
    return f"<{tag}>{inside}</{tag}>"


def list_blobs(call: Call[Tree]) -> Reply:
    nodes, prefix = call.root.nodes, call.query.get("prefix", "")
    include = [each for each in call.query.get("include", "").split(",") if each]
    only(include, "metadata")
    names = [path for path in nodes if path and path.startswith(prefix)]
    if call.parameter("delimiter", "/?", ""):
        names = [n + "/" * nodes[n].is_folder for n in names if "/" not in n[len(prefix) :]]
    page, marker = call.page(names, "marker")
    echoed = ("Prefix", "Marker", "MaxResults", "Delimiter")
    return xml_reply(
        200,
        f'<EnumerationResults ServiceEndpoint="{call.request.origin}/{ACCOUNT}/"'
        f' ContainerName="{call.name}">'
        + xml(**{name: call.query[name.lower()] for name in echoed if name.lower() in call.query})
        + f"<Blobs>{''.join(listed(n, nodes[n.rstrip('/')], bool(include)) for n in page)}</Blobs>"
        + f"{xml(NextMarker=marker)}</EnumerationResults>",
    )


CONTENT = f"{CONDITIONS} {items.property_headers('x-ms-blob-')}"
OPERATIONS: dict[str, Operation[Tree]] = {
    "PUT restype=container": Operation(create_container, "cw"),
    "GET restype=container": Operation(container_properties, "r"),
    "HEAD restype=container": Operation(container_properties, "r"),
    "GET restype=container comp=list": Operation(
        list_blobs, "l", "prefix delimiter marker maxresults include"
    ),
    "PUT": Operation(put_blob, "cw", f"{CONTENT} x-ms-meta x-ms-blob-type"),
    # The SDK sends metadata with each block, where it has no effect.
    "PUT comp=block": Operation(put_block, "cw", "blockid x-ms-meta x-ms-content-crc64"),
    "PUT comp=blocklist": Operation(put_block_list, "cw", f"{CONTENT} x-ms-meta"),
    "PUT comp=metadata": Operation(set_metadata, "w", f"{CONDITIONS} x-ms-meta"),
    "PUT comp=properties": Operation(set_properties, "w", CONTENT),
    "HEAD": Operation(read, "r", CONDITIONS),
    "GET": Operation(read, "r", f"{CONDITIONS} {items.RANGES}"),
    "DELETE": Operation(delete, "d", f"{CONDITIONS} x-ms-delete-snapshots"),
}
