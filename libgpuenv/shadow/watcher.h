#pragma once

/* Notes that this process asks for a library by this name or path, if it is a GPU library. */
void note_request(const char* file, int mode);
