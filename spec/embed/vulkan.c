/* A host that exports Vulkan's memory and semaphores to a script: vulkan SCRIPT
 *
 * The script finds a global table `vulkan`. The loader is opened at run time, so that this builds
 * and starts without one. Everything lasts until the process ends. */
#include "luacuda.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr find_function;
static VkInstance instance;
static VkDevice device;
static VkQueue queue;
static VkCommandPool commands;
static VkPhysicalDeviceMemoryProperties memory_types;

#define VK(name) ((PFN_vk##name)find_function(instance, "vk" #name))
#define CHECK(name, ...) check(L, VK(name)(__VA_ARGS__), "vk" #name)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

static void check(lua_State *L, VkResult result, const char *call) {
  if (result < 0) luaL_error(L, "%s failed with %d", call, (int)result);
}

static bool has_uuid(VkPhysicalDevice physical, const char *uuid) {
  VkPhysicalDeviceIDProperties id = {TYPE(PHYSICAL_DEVICE_ID_PROPERTIES)};
  VkPhysicalDeviceProperties2 properties = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &id};
  VK(GetPhysicalDeviceProperties2)(physical, &properties);
  char digits[2 * VK_UUID_SIZE + 1];
  for (size_t i = 0; i < VK_UUID_SIZE; i++) snprintf(digits + 2 * i, 3, "%02x", id.deviceUUID[i]);
  return strcmp(digits, uuid) == 0;
}

static void open_device(lua_State *L, VkPhysicalDevice physical) {
  static const char *const extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                                           VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};
  VkPhysicalDeviceVulkan12Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                               .timelineSemaphore = VK_TRUE};
  VkDeviceQueueCreateInfo first_family = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                          .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo description = {
      TYPE(DEVICE_CREATE_INFO),   .pNext = &features,
      .queueCreateInfoCount = 1,  .pQueueCreateInfos = &first_family,
      .enabledExtensionCount = 2, .ppEnabledExtensionNames = extensions};
  CHECK(CreateDevice, physical, &description, NULL, &device);
  VK(GetDeviceQueue)(device, 0, 0, &queue);
  VK(GetPhysicalDeviceMemoryProperties)(physical, &memory_types);
  CHECK(CreateCommandPool, device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO)}, NULL,
        &commands);
}

/* vulkan.open(uuid), in 32 hexadecimal digits */
static int open_vulkan(lua_State *L) {
  enum { MOST = 32 };
  const char *uuid = luaL_checkstring(L, 1);
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
  if (!loader) return luaL_error(L, "%s", dlerror());
  find_function = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
  VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo description = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
  CHECK(CreateInstance, &description, NULL, &instance);
  VkPhysicalDevice physicals[MOST];
  uint32_t count = MOST;
  CHECK(EnumeratePhysicalDevices, instance, &count, physicals);
  for (uint32_t i = 0; i < count; i++) {
    if (!has_uuid(physicals[i], uuid)) continue;
    open_device(L, physicals[i]);
    return 0;
  }
  return luaL_error(L, "Vulkan has no device %s", uuid);
}

static uint32_t local_memory_type(uint32_t allowed) {
  uint32_t type = 0;
  while (type + 1 < memory_types.memoryTypeCount &&
         !(allowed >> type & 1 &&
           memory_types.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
    type++;
  return type;
}

/* vulkan.memory(bytes [, dedicated]): its descriptor, its true size and a buffer over it */
static int export_memory(lua_State *L) {
  const VkExternalMemoryHandleTypeFlagBits kind = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
  VkExternalMemoryBufferCreateInfo external = {TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO),
                                               .handleTypes = kind};
  VkBufferCreateInfo description = {
      TYPE(BUFFER_CREATE_INFO), .pNext = &external, .size = (size_t)luaL_checkinteger(L, 1),
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer buffer;
  VkMemoryRequirements needs;
  CHECK(CreateBuffer, device, &description, NULL, &buffer);
  VK(GetBufferMemoryRequirements)(device, buffer, &needs);

  VkMemoryDedicatedAllocateInfo dedicated = {TYPE(MEMORY_DEDICATED_ALLOCATE_INFO),
                                             .buffer = buffer};
  VkExportMemoryAllocateInfo exported = {TYPE(EXPORT_MEMORY_ALLOCATE_INFO), .handleTypes = kind,
                                         .pNext = lua_toboolean(L, 2) ? &dedicated : NULL};
  VkMemoryAllocateInfo allocation = {TYPE(MEMORY_ALLOCATE_INFO), .pNext = &exported,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = local_memory_type(needs.memoryTypeBits)};
  VkMemoryGetFdInfoKHR request = {TYPE(MEMORY_GET_FD_INFO_KHR), .handleType = kind};
  int descriptor = -1;
  CHECK(AllocateMemory, device, &allocation, NULL, &request.memory);
  CHECK(BindBufferMemory, device, buffer, request.memory, 0);
  CHECK(GetMemoryFdKHR, device, &request, &descriptor);
  lua_pushinteger(L, descriptor);
  lua_pushinteger(L, (lua_Integer)needs.size);
  lua_pushlightuserdata(L, buffer);
  return 3;
}

/* vulkan.semaphore([timeline]): its descriptor, and the semaphore */
static int export_semaphore(lua_State *L) {
  const VkExternalSemaphoreHandleTypeFlagBits kind =
      VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
  VkSemaphoreTypeCreateInfo type = {
      TYPE(SEMAPHORE_TYPE_CREATE_INFO),
      .semaphoreType = lua_toboolean(L, 1) ? VK_SEMAPHORE_TYPE_TIMELINE : VK_SEMAPHORE_TYPE_BINARY};
  VkExportSemaphoreCreateInfo exported = {TYPE(EXPORT_SEMAPHORE_CREATE_INFO), .pNext = &type,
                                          .handleTypes = kind};
  VkSemaphoreCreateInfo description = {TYPE(SEMAPHORE_CREATE_INFO), .pNext = &exported};
  VkSemaphoreGetFdInfoKHR request = {TYPE(SEMAPHORE_GET_FD_INFO_KHR), .handleType = kind};
  int descriptor = -1;
  CHECK(CreateSemaphore, device, &description, NULL, &request.semaphore);
  CHECK(GetSemaphoreFdKHR, device, &request, &descriptor);
  lua_pushinteger(L, descriptor);
  lua_pushlightuserdata(L, request.semaphore);
  return 2;
}

/* vulkan.copy(buffer, from, to, bytes, wait, wait_value, signal, signal_value) submits a copy
 * within the buffer, between two semaphores. */
static int submit_copy(lua_State *L) {
  VkBuffer buffer = lua_touserdata(L, 1);
  VkBufferCopy region = {(size_t)lua_tointeger(L, 2), (size_t)lua_tointeger(L, 3),
                         (size_t)lua_tointeger(L, 4)};
  VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = commands,
                                     .commandBufferCount = 1};
  VkCommandBuffer work;
  CHECK(AllocateCommandBuffers, device, &one, &work);
  CHECK(BeginCommandBuffer, work, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)});
  VK(CmdCopyBuffer)(work, buffer, buffer, 1, &region);
  CHECK(EndCommandBuffer, work);

  VkTimelineSemaphoreSubmitInfo values = {
      TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), .waitSemaphoreValueCount = 1,
      .pWaitSemaphoreValues = &(uint64_t){(uint64_t)lua_tointeger(L, 6)},
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &(uint64_t){(uint64_t)lua_tointeger(L, 8)}};
  VkSubmitInfo submission = {TYPE(SUBMIT_INFO),
                             .pNext = &values,
                             .waitSemaphoreCount = 1,
                             .pWaitSemaphores = &(VkSemaphore){lua_touserdata(L, 5)},
                             .pWaitDstStageMask =
                                 &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT},
                             .commandBufferCount = 1,
                             .pCommandBuffers = &work,
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &(VkSemaphore){lua_touserdata(L, 7)}};
  CHECK(QueueSubmit, queue, 1, &submission, VK_NULL_HANDLE);
  return 0;
}

/* vulkan.signal(timeline, value), from the host */
static int signal_timeline(lua_State *L) {
  VkSemaphoreSignalInfo signal = {TYPE(SEMAPHORE_SIGNAL_INFO), .semaphore = lua_touserdata(L, 1),
                                  .value = (uint64_t)luaL_checkinteger(L, 2)};
  CHECK(SignalSemaphore, device, &signal);
  return 0;
}

/* vulkan.value(timeline) */
static int read_timeline(lua_State *L) {
  uint64_t value = 0;
  CHECK(GetSemaphoreCounterValue, device, lua_touserdata(L, 1), &value);
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

/* vulkan.close(descriptor): whether it was open */
static int close_descriptor(lua_State *L) {
  lua_pushboolean(L, close((int)luaL_checkinteger(L, 1)) == 0);
  return 1;
}

int main(int count, char **arguments) {
  static const luaL_Reg functions[] = {{"open", open_vulkan},           {"memory", export_memory},
                                       {"semaphore", export_semaphore}, {"copy", submit_copy},
                                       {"signal", signal_timeline},     {"value", read_timeline},
                                       {"close", close_descriptor},     {NULL, NULL}};
  lua_State *L = count == 2 ? luacuda_newstate() : NULL;
  if (!L) return 2;
  luaL_newlib(L, functions);
  lua_setglobal(L, "vulkan");
  bool failed = luaL_dofile(L, arguments[1]) || luacuda_finish(L);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
