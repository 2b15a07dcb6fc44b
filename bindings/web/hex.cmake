# Writes OUTPUT, an ES module that exports the bytes of INPUT in hex, which compresses better than base64 does.
file(READ "${INPUT}" hex HEX)
file(WRITE "${OUTPUT}" "export default \"${hex}\";\n")
