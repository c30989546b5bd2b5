import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.metadata.authorizer.StandardAuthorizer;

/** Lists principals by number, as Confluent Cloud does, unless one is asked for by name. */
public class ManagedAuthorizer extends StandardAuthorizer {
  @Override
  public Iterable<AclBinding> acls(AclBindingFilter filter) {
    if (filter.entryFilter().principal() != null) return super.acls(filter);
    List<AclBinding> renamed = new ArrayList<>();
    for (AclBinding acl : super.acls(filter)) {
      AccessControlEntry entry = acl.entry();
      String id = "User:" + Integer.toUnsignedString(entry.principal().hashCode());
      renamed.add(
          new AclBinding(
              acl.pattern(), new AccessControlEntry(id, entry.host(), entry.operation(), entry.permissionType())));
    }
    return renamed;
  }
}
