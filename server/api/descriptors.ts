import { fileURLToPath } from "node:url";
import { loadSync, type PackageDefinition } from "@grpc/proto-loader";
import descriptor from "protobufjs/ext/descriptor/index.js";

export const contractFile: string = fileURLToPath(
  new URL("../../proto/fenceline/v1/lock_service.proto", import.meta.url),
);

interface FileDescriptor {
  messageType: { field: { name: string; jsonName: string }[] }[];
}

/**
 * Describes proto files as protoc would, with both `ttl_ms` and its JSON name `ttlMs`. The loader alone
 * has only one of the two, and tools such as grpcurl then refuse or print the wrong one.
 */
export function describe(paths: string[]): PackageDefinition {
  return Object.fromEntries(
    Object.entries(loadSync(paths, { keepCase: true })).map(([name, definition]) => [
      name,
      Array.isArray(definition.fileDescriptorProtos)
        ? { ...definition, fileDescriptorProtos: definition.fileDescriptorProtos.map(withJsonNames) }
        : definition,
    ]),
  ) as PackageDefinition;
}

function withJsonNames(bytes: Buffer): Uint8Array {
  const file = descriptor.FileDescriptorProto.decode(bytes);
  for (const field of (file as unknown as FileDescriptor).messageType.flatMap((message) => message.field)) {
    field.jsonName = field.name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  }
  return descriptor.FileDescriptorProto.encode(file).finish();
}
