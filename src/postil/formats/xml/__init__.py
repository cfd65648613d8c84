"""The safe, streaming XML reader and the byte patcher that every XML format uses.

Read small subtrees, and keep in each token's `origin` what the patcher will need:

    for word in xml.iter_subtrees(source, "token"):
        form = word.find("form")
        yield Token(form.text, line=word.line, start=word.start, origin=word)

Then write the same file with changes, leaving every other byte as it was:

    with xml.Patcher(source, target.stream) as patcher:
        for sentence in sentences:
            for token in sentence:
                patcher.set_attributes(token.origin.start, {"lemma": token.lemma})
                patcher.append(token.origin, xml.format_element("pos", {"tag": token.pos}))
            patcher.flush(sentence.tokens[-1].start)

`read_root` parses only the first element. For mixed content or maximum speed, subclass
`Parser`, which builds no tree.

Names stay as written: attributes are keyed `xml:id`, and an element has a local `name`, a `prefix`
and a `namespace`. An offset counts the bytes of the file as UTF-8, whatever its encoding; the
patcher writes the file's encoding. All errors are raised as `InputError`, with line and column.
"""

from postil.formats.xml.encoding import iter_utf8_chunks
from postil.formats.xml.markup import escape, format_attributes, format_element, quote
from postil.formats.xml.parser import MAX_DEPTH, Parser
from postil.formats.xml.patcher import Patcher
from postil.formats.xml.tree import Element, iter_subtrees, list_dependencies, read_root

__all__ = ["MAX_DEPTH", "Element", "Parser", "Patcher", "escape", "format_attributes", "quote"]
__all__ += ["format_element", "iter_subtrees", "iter_utf8_chunks", "list_dependencies", "read_root"]
