# Joins the files in the folder PAGE into one page, and writes that to OUTPUT as the C strings of
# template.h. The script's modules end up in one scope, so their top-level names must differ.
cmake_minimum_required(VERSION 3.18)

# Appends a module to `script`, after the modules that it imports.
function(append_module name)
    if(name IN_LIST appended)
        return()
    endif()
    list(APPEND appended ${name})
    file(READ ${PAGE}/${name} text)
    set(import "\nimport {[^}]*} from \"\\./([a-z]+\\.js)\"")
    string(REGEX MATCHALL "${import}" statements "${text}")
    foreach(statement IN LISTS statements)
        string(REGEX REPLACE "${import}" "\\1" imported "${statement}")
        append_module(${imported})
    endforeach()
    string(REGEX REPLACE "${import};" "" text "${text}")
    string(REPLACE "\nexport " "\n" text "${text}")
    set(script "${script}${text}" PARENT_SCOPE)
    set(appended ${appended} PARENT_SCOPE)
endfunction()

function(append_c_string name text)
    string(HEX "${text}" hex)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    set(source "${source}const char ${name}[] = \"${escaped}\";\n" PARENT_SCOPE)
endfunction()

append_module(main.js)
file(READ ${PAGE}/style.css style)
file(READ ${PAGE}/index.html page)
string(REPLACE "<link rel=\"stylesheet\" href=\"style.css\">" "<style>\n${style}</style>"
    page "${page}")
string(REPLACE " src=\"main.js\">" ">\n${script}" page "${page}")

set(data_tag "<script id=\"data\" type=\"application/json\">")
string(FIND "${page}" "${data_tag}" cut)
string(SUBSTRING "${page}" 0 ${cut} head)
string(REPLACE "${head}${data_tag}" "" tail "${page}")

set(source "#include \"output/html/template.h\"\n")
append_c_string(html_template_head "${head}${data_tag}")
append_c_string(html_template_tail "${tail}")
file(WRITE ${OUTPUT} "${source}")
