# evolvd_embed(TARGET ARRAY FILE...) compiles files into TARGET as `const ev_embedded_file ARRAY[]`
# (see evolvd/embedded.h). A file under the current folder is named by its path from there, and any
# other by its last part. The build runs this same file as a script whenever one of them changes.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(evolvd_embed target array)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${array}.c)
    add_custom_command(
      OUTPUT ${source}
      COMMAND ${CMAKE_COMMAND} -Darray=${array} "-Dfiles=${ARGN}" -Dsource=${source} -P
              ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${array}"
      VERBATIM)
    target_sources(${target} PRIVATE ${source})
  endfunction()
  return()
endif()

set(text "#include \"evolvd/embedded.h\"\n\nconst ev_embedded_file ${array}[] = {\n")
foreach(file IN LISTS files)
  cmake_path(ABSOLUTE_PATH file NORMALIZE)
  cmake_path(RELATIVE_PATH file OUTPUT_VARIABLE name)
  if(name MATCHES "^\\.\\./")
    cmake_path(GET file FILENAME name)
  endif()
  file(READ ${file} digits HEX)
  string(LENGTH "${digits}" size)
  math(EXPR size "${size} / 2")
  file(SHA256 ${file} digest)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
  string(APPEND text "    {\"${name}\", \"${digest}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE ${source} "${text}    {0},\n};\n")
