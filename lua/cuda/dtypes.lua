-- The rows of src/core/base/dtypes.def, by name.

local native = require "cuda.native"

---@alias cuda.DtypeKind "bool"|"signed"|"unsigned"|"float"

---@class cuda.DtypeInfo
---@field name cuda.Dtype
---@field code integer its value in C
---@field device_name string its type in generated code
---@field kind cuda.DtypeKind
---@field size integer in bytes
---@field digits integer the bits of an integer without its sign, or of a float's significand
---@field working cuda.Dtype the dtype in which arithmetic on it is done
---@field npy? string its code in a .npy file, without the byte order
---@field least? integer of the Lua integers that an integer dtype takes
---@field greatest? integer

---@type table<any, cuda.DtypeInfo>
local dtypes = {}
for _, name in ipairs(native.dtype_names()) do dtypes[name] = native.describe_dtype(name) end

return dtypes
