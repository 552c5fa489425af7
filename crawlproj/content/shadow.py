"""Puts the content of shadow roots where a browser shows it."""

from collections import defaultdict

from turbohtml import Document, Element, Node


def flatten_shadow_roots(tree: Document) -> None:
    """Each host gets its shadow root's content, with its own children in their slots."""
    # Inner roots go first, so the slots that are left in an outer one are its own.
    for template in reversed(tree.select("template[shadowrootmode]")):
        host = template.parent
        if not isinstance(host, Element):
            continue
        template.extract()
        assigned = defaultdict[str, list[Node]](list)
        for child in host.children:
            name = child.attr("slot") if isinstance(child, Element) else None
            assigned[name or ""].append(child.extract())
        slots = template.select("slot")
        host.extend([node for fragment in template.children for node in fragment.children])
        for slot in slots:
            if nodes := assigned.pop(slot.attr("name") or "", None):
                slot.replace_with(*nodes)
            else:
                slot.unwrap()
