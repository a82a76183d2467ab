// The contract's messages as proto3 JSON. No error quotes a string, since it could be a lease token.
import {
  createFileRegistry,
  type DescField,
  type DescMessage,
  type DescMethod,
  type DescService,
  fromBinary,
  fromJson,
  type JsonValue,
  ScalarType,
} from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import type { EnumTypeDefinition } from "@grpc/proto-loader";
import { contractFile, describe } from "../api/descriptors.js";
import { Refusal } from "../locks/types.js";

type Fields = Record<string, unknown>;

function loadService(): DescService {
  const { fileDescriptorProtos } = describe([contractFile])["fenceline.v1.Mode"] as EnumTypeDefinition;
  const file = fromBinary(FileDescriptorProtoSchema, fileDescriptorProtos[0] as Buffer);
  // The loader leaves the package out of a type's name.
  for (const field of file.messageType.flatMap((message) => message.field)) {
    if (field.typeName) field.typeName = `.${file.package}.${field.typeName}`;
  }
  return createFileRegistry(file, () => undefined).getService("fenceline.v1.LockService") as DescService;
}

export const service: DescService = loadService();

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Returns the request as the gRPC decoder would. */
export function decodeRequest({ input }: DescMethod, body: Buffer): object {
  let json: JsonValue;
  try {
    json = JSON.parse(utf8.decode(body));
  } catch {
    throw new Refusal("INVALID_ARGUMENT", "the body must be well-formed JSON in UTF-8");
  }
  const request = read(input, json);
  if (!request) throw new Refusal("INVALID_ARGUMENT", faultOf(input, json));
  return converted(input, request);
}

function converted(message: DescMessage, values: Fields): Fields {
  for (const field of message.fields) {
    const value = values[field.localName];
    if (typeof value === "bigint") values[field.localName] = Number(value);
    else if (field.enum) values[field.localName] = field.enum.value[value as number]?.name ?? value;
    else if (field.message && value) converted(field.message, value as Fields);
  }
  return values;
}

/** Writes default values too, so that a reader needn't know the proto's defaults. */
export function encodeResponse({ output }: DescMethod, response: object): string {
  return JSON.stringify(written(output, response as Fields));
}

function read(message: DescMessage, json: JsonValue): Fields | undefined {
  try {
    return fromJson(message, json);
  } catch {
    return undefined;
  }
}

function faultOf(message: DescMessage, json: JsonValue, what = "the body"): string {
  if (typeof json !== "object" || json === null || Array.isArray(json))
    return `${what} must be a JSON object`;
  for (const [key, value] of Object.entries(json)) {
    const field = message.fields.find(({ name, jsonName }) => key === name || key === jsonName);
    if (!field) {
      const known = message.fields.map(({ jsonName }) => jsonName).join(", ");
      return `${what} has an unknown field; ${message.name} has only ${known}`;
    }
    if (read(message, { [key]: value })) continue;
    return field.message
      ? faultOf(field.message, value, field.name)
      : `${field.name} must be ${typeOf(field)}`;
  }
  return `${what} has both spellings of one field`;
}

function typeOf(field: DescField): string {
  if (field.enum) return `one of ${field.enum.values.map(({ name }) => name).join(", ")}`;
  if (field.scalar === ScalarType.STRING) return "a string of well-formed Unicode";
  if (field.scalar === ScalarType.BOOL) return "true or false";
  return `a whole number in the range of ${ScalarType[field.scalar as ScalarType].toLowerCase()}`;
}

function written(message: DescMessage, values: Fields): Fields {
  const json: Fields = {};
  for (const field of message.fields) {
    const value = values[field.localName];
    if (field.fieldKind === "list" && field.message) {
      json[field.jsonName] = ((value ?? []) as Fields[]).map((item) => written(field.message, item));
    } else if (value === undefined) continue;
    else if (field.message) json[field.jsonName] = written(field.message, value as Fields);
    else if (field.scalar === ScalarType.INT64 || field.scalar === ScalarType.UINT64) {
      json[field.jsonName] = String(value);
    } else json[field.jsonName] = value;
  }
  return json;
}
